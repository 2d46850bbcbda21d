import { type ComponentProps, type ReactNode, type SyntheticEvent, useEffect, useId, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { messageOf } from "../../src/base/errors.js";
import { Button, IconButton } from "./controls.js";
import { type IconName, Spinner } from "./icon.js";
import { Problem } from "./states.js";

interface DialogProps {
  title: string;
  /** The confirming button's text. With none, the dialog only shows something. */
  action?: string;
  danger?: boolean;
  wide?: boolean;
  /** What there is to confirm is not on screen yet. */
  loading?: boolean;
  /** The dialog closes when this resolves, and shows the reason when it rejects. */
  onSubmit?(form: FormData): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

export function Dialog({ title, action, danger, wide, loading, onSubmit, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  useEffect(() => dialog.current?.showModal(), []);

  // Closing the element, rather than removing it, returns the focus to where it was.
  const close = (): void => dialog.current?.close();
  const submit = (event: SyntheticEvent<HTMLFormElement>): void => {
    event.preventDefault();
    event.stopPropagation();
    if (busy || loading || !onSubmit) return;
    setBusy(true);
    onSubmit(new FormData(event.currentTarget))
      .then(close, (failure: unknown) => setError(messageOf(failure)))
      .finally(() => setBusy(false));
  };
  return createPortal(
    <dialog ref={dialog} className={wide ? "wide" : undefined} aria-labelledby={id} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        <div className="stack dialog-body">{children}</div>
        {error && <Problem text={error} />}
        <footer className="row">
          <Button onClick={close}>{action ? "Cancel" : "Close"}</Button>
          {action && (
            <Button type="submit" tone={danger ? "danger" : "primary"} aria-disabled={busy || loading}>
              {busy && <Spinner />}
              {action}
            </Button>
          )}
        </footer>
      </form>
    </dialog>,
    document.body,
  );
}

interface DialogButtonProps extends Omit<DialogProps, "onClose"> {
  label: string;
  icon?: IconName;
  tone?: "primary";
}

/** A button, and the dialog that it opens. */
export function DialogButton({ label, icon, tone, ...dialog }: DialogButtonProps): ReactNode {
  const [open, setOpen] = useState(false);
  const onClick = (): void => setOpen(true);
  return (
    <>
      {icon ? (
        <IconButton icon={icon} label={label} onClick={onClick} />
      ) : (
        <Button tone={tone} onClick={onClick}>
          {label}
        </Button>
      )}
      {open && <Dialog {...dialog} onClose={() => setOpen(false)} />}
    </>
  );
}

export function Field({ label, ...input }: ComponentProps<"input"> & { label: string }): ReactNode {
  return (
    <label className="field">
      {label}
      <input {...input} />
    </label>
  );
}

export function field(form: FormData, name: string): string {
  return String(form.get(name) ?? "").trim();
}
