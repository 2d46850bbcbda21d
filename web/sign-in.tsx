import type { ReactNode, SyntheticEvent } from "react";
import logo from "./icon.svg";
import { type Account, enter, signIn } from "./state/auth.js";
import { VISITOR } from "./state/mount.js";
import { Button } from "./ui/controls.js";
import { Field, field } from "./ui/dialog.js";
import { Problem } from "./ui/states.js";

export function SignIn({ problem, offered }: { problem?: string; offered?: Account }): ReactNode {
  const submit = (event: SyntheticEvent<HTMLFormElement>): void => {
    event.preventDefault();
    signIn(field(new FormData(event.currentTarget), "token"));
  };
  return (
    <main className="sign-in">
      <form className="stack" onSubmit={submit}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>Sign in to Perdure</h1>
        {VISITOR === undefined ? (
          <p className="muted">
            Open the address that <code>perdure serve</code> printed, or paste a token. The admin's is in{" "}
            <code>~/.perdure/token</code>, unless you set another.
          </p>
        ) : (
          <p className="muted">Sign in to this site, and load this page again. Staff can paste their token.</p>
        )}
        {problem && <Problem text={problem} />}
        {offered && <Button onClick={() => enter(offered)}>Continue as {offered.owner}</Button>}
        <Field label="Token" name="token" type="password" autoComplete="off" required />
        <Button type="submit" tone="primary">
          Sign in
        </Button>
      </form>
    </main>
  );
}
