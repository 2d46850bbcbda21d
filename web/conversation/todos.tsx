import type { ReactNode } from "react";
import type { Todo } from "../../src/session/format/content.js";
import { Fold } from "../ui/controls.js";
import { Icon } from "../ui/icon.js";

const ICONS = { pending: "circle", in_progress: "half", done: "done" } as const;
const LABELS = { pending: "To do", in_progress: "In progress", done: "Done" };

export function TodoList({ todos }: { todos: readonly Todo[] }): ReactNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <ul className="todo-list" aria-label="Todos" tabIndex={0}>
      {todos.map(({ text, status }, at) => (
        <li key={at} className={status}>
          <span role="img" aria-label={LABELS[status]}>
            <Icon name={ICONS[status]} />
          </span>
          {text}
        </li>
      ))}
    </ul>
  );
}

export function Todos({ todos }: { todos: readonly Todo[] }): ReactNode {
  if (todos.length === 0) return null;
  const done = todos.filter(({ status }) => status === "done").length;
  const summary = (
    <>
      <strong>
        {done} of {todos.length} done
      </strong>
      <span className="clip">{todos.find(({ status }) => status === "in_progress")?.text}</span>
    </>
  );
  return (
    <Fold className="todos" summary={summary}>
      <TodoList todos={todos} />
    </Fold>
  );
}
