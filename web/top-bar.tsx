import { createContext, type ReactNode, use, useEffect } from "react";
import { useWaits } from "./state/attention.js";
import { IconButton } from "./ui/controls.js";

/** Opens the rail. Null while the rail is always on screen. */
export const OpenRail = createContext<(() => void) | null>(null);

interface TopBarProps {
  title: string;
  status?: ReactNode;
  children?: ReactNode;
}

export function TopBar({ title, status, children }: TopBarProps): ReactNode {
  const openRail = use(OpenRail);
  const waiting = useWaits()?.length ?? 0;
  useEffect(() => {
    document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${title} · Perdure`;
  }, [title, waiting]);
  return (
    <header className="row top-bar">
      {openRail && <IconButton icon="menu" label="Show sessions" onClick={openRail} />}
      <div className="grow heading">
        <h1 className="clip">{title}</h1>
        {status && <span role="status">{status}</span>}
      </div>
      {children}
    </header>
  );
}
