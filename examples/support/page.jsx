import { Chat, useChat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { createRoot } from "react-dom/client";

const chat = new Chat({ id: "support", transport: new DefaultChatTransport({ api: "/ai/v1/chat" }) });
const isBusy = () => chat.status === "submitted" || chat.status === "streaming";

// A run goes on without the page: through a reload, a restart, or days of waiting for staff or the bank.
async function catchUp() {
  const before = chat.messages;
  const { messages, status } = await (await fetch("/ai/v1/chat/support")).json();
  if (!messages || isBusy() || chat.messages !== before) return;
  chat.messages = messages;
  if (status === "running") await chat.resumeStream();
}
const keepUp = () => catchUp().then(chat.clearError, console.warn);
keepUp();
setInterval(() => isBusy() || keepUp(), 2000);

function lineOf(part) {
  if (part.type === "text") return part.text;
  if (part.type === "data-result") return part.data.resolved ? "✓ Resolved" : "Still open";
  if (part.type === "data-error") return part.data.message;
  return part.toolCallId && `[${part.type}: ${part.state}]`;
}

function Support() {
  const { messages, sendMessage, error } = useChat({ chat });
  return (
    <form action={(form) => void sendMessage({ text: form.get("text") })}>
      {messages.map(({ id, role, parts }) => (
        <p key={id} style={{ whiteSpace: "pre-wrap" }}>
          <b>{role}:</b> {parts.map(lineOf).filter(Boolean).join("\n")}
        </p>
      ))}
      <p role="alert">{error?.message}</p>
      <input name="text" aria-label="Message" required />
      <button type="button" onClick={() => fetch("/ai/v1/chat/support/stop", { method: "POST" })}>
        Stop
      </button>
    </form>
  );
}

createRoot(document.querySelector("main")).render(<Support />);
