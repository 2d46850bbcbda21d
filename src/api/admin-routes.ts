import type { Admin } from "./admin.js";
import { admin, automation, type Route } from "./route.js";

export const ADMIN_ROUTES: Record<keyof Admin, Route> = {
  createWebhook: automation("POST /v1/sessions/:id/webhooks", "Create a webhook. Its secret is shown only now", {
    body: (s) => s.NewWebhook,
    result: (s) => s.CreatedWebhook,
    status: 201,
  }),
  webhooks: automation("GET /v1/webhooks", "List webhooks", { result: (s) => s.Webhook.array(), wrap: "webhooks" }),
  removeWebhook: automation("DELETE /v1/webhooks/:webhookId", "Remove a webhook"),
  link: automation("POST /v1/sessions/:id/link", "Get a code that attaches a chat to this session", {
    result: (s) => s.LinkCode,
    status: 201,
  }),

  emit: admin("POST /v1/events/:event", "Emit an event to the tools that wait for it. The body is its value", {
    body: (s) => s.z.unknown(),
    result: (s) => s.Emitted,
  }),
  createToken: admin("POST /v1/tokens", "Create a token for an owner. It is shown only now", {
    body: (s) => s.NewToken,
    result: (s) => s.CreatedToken,
    status: 201,
  }),
  tokens: admin("GET /v1/tokens", "List tokens", { result: (s) => s.Token.array(), wrap: "tokens" }),
  revokeToken: admin(
    "DELETE /v1/tokens/:idOrOwner",
    "Revoke one token, or all of an owner's, and end their open requests",
    { result: (s) => s.Token.array(), wrap: "revoked" },
  ),
  setLimits: admin("PATCH /v1/owners/:owner/limits", "Change an owner's limits. Null lifts one", {
    body: (s) => s.LimitChanges,
    result: (s) => s.Limits,
  }),
  approvals: admin("GET /v1/approvals", "List what waits for the operator, across owners", {
    result: (s) => s.Approval.array(),
    wrap: "approvals",
  }),
  settleApproval: admin(
    "POST /v1/approvals/:sessionId/:pendingId",
    "Allow or deny as the operator. A repeat changes nothing",
    {
      body: (s) => s.OperatorAnswer,
      result: (s) => s.Session,
    },
  ),
  pairings: admin("GET /v1/pairings", "List admitted chat users, and those who wait with a code", {
    result: (s) => s.PairingList,
  }),
  pair: admin("POST /v1/pairings", "Admit a chat user, by code or by id", {
    body: (s) => s.NewPairing,
    result: (s) => s.Pairing,
    status: 201,
  }),
  unpair: admin("DELETE /v1/pairings/:sender", "Stop admitting a chat user"),
};
