import { type ReactNode, useState } from "react";
import { messageOf } from "../../src/base/errors.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { Button, IconButton, Link } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { ruleCovers, ruleHolds } from "../ui/rule-words.js";
import { Await, Empty, Problem } from "../ui/states.js";

function Rules({ onLeave }: { onLeave(): void }): ReactNode {
  const { client } = useWorkspace();
  const loaded = useLoad("rules", () => client.rules());
  const [error, setError] = useState<string>();
  const remove = (id: string): void =>
    void client
      .removeRule(id)
      .catch((failure: unknown) => setError(messageOf(failure)))
      .finally(loaded.reload);
  return (
    <Await loaded={loaded}>
      {(rules) => (
        <>
          {error && <Problem text={error} />}
          {rules.length === 0 && (
            <Empty icon="check" title="There are no rules">
              <p>“Always allow” on an approval makes one.</p>
            </Empty>
          )}
          <ul className="stack rules">
            {rules.map((rule) => (
              <li key={rule.id} className="row">
                <p className="grow">
                  <code>{ruleCovers(rule)}</code>
                  {rule.session === null ? (
                    <span className="muted">{ruleHolds(rule)}</span>
                  ) : (
                    <Link to={{ session: rule.session }} onOpen={onLeave}>
                      {ruleHolds(rule)}
                    </Link>
                  )}
                </p>
                <IconButton
                  icon="trash"
                  label={`Remove the rule for ${ruleCovers(rule)}`}
                  onClick={() => remove(rule.id)}
                />
              </li>
            ))}
          </ul>
        </>
      )}
    </Await>
  );
}

export function RulesButton(): ReactNode {
  const [open, setOpen] = useState(false);
  const close = (): void => setOpen(false);
  return (
    <>
      <Button tone="quiet" onClick={() => setOpen(true)}>
        Rules
      </Button>
      {open && (
        <Dialog title="What runs without asking" onClose={close}>
          <Rules onLeave={close} />
        </Dialog>
      )}
    </>
  );
}
