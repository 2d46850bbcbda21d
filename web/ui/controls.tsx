import { type ComponentProps, type KeyboardEvent, type MouseEvent, type ReactNode, useId, useState } from "react";
import { panes, visit } from "../state/navigation.js";
import { addressOf, type Panes } from "../state/panes.js";
import { useStore } from "../state/store.js";
import { Icon, type IconName } from "./icon.js";
import { attempt } from "./toast.js";

type ButtonProps = ComponentProps<"button">;
/** `onOpen` is called once this tab has followed the link. */
type LinkProps = ComponentProps<"a"> & { onOpen?(): void };

/** For an input whose text the browser must not correct. */
export const AS_TYPED = { spellCheck: false, autoComplete: "off", autoCapitalize: "off" } as const;

export function Button({ tone, ...rest }: ButtonProps & { tone?: "primary" | "danger" | "quiet" }): ReactNode {
  return <button type="button" className={`button ${tone ?? ""}`} {...rest} />;
}

export function IconButton({ icon, label, ...rest }: ButtonProps & { icon: IconName; label: string }): ReactNode {
  return (
    <button type="button" aria-label={label} title={label} {...rest} className={`icon-button ${rest.className ?? ""}`}>
      <Icon name={icon} />
    </button>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  // There is no clipboard on plain HTTP beyond loopback.
  if (!navigator.clipboard) return null;
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <IconButton icon={copied ? "check" : "copy"} label={copied ? "Copied" : label} onClick={() => attempt(copy)} />
  );
}

/** A real link, so that it can be copied or opened in another tab. */
export function PageLink({ href, onOpen, ...rest }: LinkProps & { href: string }): ReactNode {
  const open = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    visit(href);
    onOpen?.();
  };
  return <a {...rest} href={href} onClick={open} />;
}

export function Link({ to, ...rest }: LinkProps & { to: Partial<Panes> }): ReactNode {
  return <PageLink {...rest} href={addressOf({ ...useStore(panes), ...to })} />;
}

interface PickerProps {
  label: string;
  value: string | undefined;
  options: readonly (readonly [value: string, text: string, title?: string])[];
  onChange(value: string): void;
}

export function Picker({ label, value, options, onChange }: PickerProps): ReactNode {
  return (
    <select className="picker" aria-label={label} value={value} onChange={({ target }) => onChange(target.value)}>
      {options.map(([each, text, title]) => (
        <option key={each} value={each} title={title}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface TabsProps<T> {
  label: string;
  tabs: readonly T[];
  current: T;
  onChange(tab: NoInfer<T>): void;
  /** Beside the tabs. */
  extra?: ReactNode;
  children: ReactNode;
}

export function Tabs<T extends string>({ label, tabs, current, onChange, extra, children }: TabsProps<T>): ReactNode {
  const id = useId();
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    const at = tabs.indexOf(current);
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[key];
    const tab = to === undefined ? undefined : tabs.at(to);
    if (!tab) return;
    onChange(tab);
    document.getElementById(id + tab)?.focus();
  };
  return (
    <>
      <div className="tab-bar">
        <div role="tablist" aria-label={label} onKeyDown={onKeyDown}>
          {tabs.map((tab) => (
            <button
              key={tab}
              id={id + tab}
              type="button"
              role="tab"
              aria-selected={tab === current}
              aria-controls={id}
              tabIndex={tab === current ? 0 : -1}
              onClick={() => onChange(tab)}
            >
              {tab}
            </button>
          ))}
        </div>
        {extra}
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and may hold nothing else to focus */}
      <div id={id} role="tabpanel" aria-labelledby={id + current} tabIndex={0}>
        {children}
      </div>
    </>
  );
}

interface FoldProps {
  summary: ReactNode;
  className?: string;
  startOpen?: boolean;
  children: ReactNode;
}

/** Its content is neither rendered nor loaded until it opens. */
export function Fold({ summary, className = "", startOpen = false, children }: FoldProps): ReactNode {
  const [open, setOpen] = useState(startOpen);
  return (
    <details className={`fold ${className}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="row">
        <Icon name="chevron" />
        {summary}
      </summary>
      {open && <div className="fold-body">{children}</div>}
    </details>
  );
}
