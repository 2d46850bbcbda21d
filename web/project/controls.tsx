import type { ReactNode } from "react";
import type { ProjectRequest, ProjectView } from "../../src/api/project-views.js";
import { visit } from "../state/navigation.js";
import { addressOfProject } from "../state/panes.js";
import { useStore } from "../state/store.js";
import { useWorkspace } from "../state/workspace.js";
import { Button } from "../ui/controls.js";
import { DialogButton, Field, field } from "../ui/dialog.js";
import { attempt } from "../ui/toast.js";

function requestIn(form: FormData): ProjectRequest {
  const number = (name: string): number | undefined => Number(field(form, name)) || undefined;
  const spec = field(form, "spec");
  return {
    directory: field(form, "directory"),
    ...(spec && { command: "init", spec }),
    session: { approve: form.has("unattended") ? "auto" : undefined },
    parallel: number("parallel"),
    maxCost: number("maxCost"),
  };
}

/** With no `directory` it asks for one, and can plan a new project from a spec. */
export function StartButton({ directory }: { directory?: string }): ReactNode {
  const { client } = useWorkspace();
  const title = directory ? "Start a run" : "Start a project";
  const start = async (form: FormData): Promise<void> =>
    visit(addressOfProject((await client.project.start(requestIn(form))).id));
  return (
    <DialogButton label={title} title={title} action="Start" onSubmit={start}>
      <Field
        label="Directory on the gateway's machine"
        name="directory"
        defaultValue={directory}
        readOnly={!!directory}
        spellCheck={false}
        required
      />
      {!directory && (
        <Field label="Path of a spec to plan from, if there is no feature list yet" name="spec" spellCheck={false} />
      )}
      <Field label="Features at once" name="parallel" type="number" min={1} max={32} defaultValue={1} />
      <Field label="Stop after this many dollars" name="maxCost" type="number" min={0.01} step="any" />
      <label className="row">
        <input name="unattended" type="checkbox" /> Let agents work without asking
      </label>
    </DialogButton>
  );
}

export function Controls({ project }: { project: ProjectView }): ReactNode {
  const { client, memory } = useWorkspace();
  const { id, directory, running, waiting, passing, total, features, session } = project;
  const isActive = running || waiting.length > 0;
  const key = `note.${id}`;
  const text = useStore(memory.text(key));
  const note = async (form: FormData): Promise<void> => {
    await client.project.note(id, { text: text.trim(), feature: field(form, "feature") || undefined });
    memory.write(key, "");
  };
  return (
    <div className="row wrap">
      {isActive && <Button onClick={() => attempt(() => client.project.pause(id))}>Pause</Button>}
      {!isActive && session !== null && (passing < total || total === 0) && (
        <Button tone="primary" onClick={() => attempt(() => client.project.resume(id))}>
          Resume
        </Button>
      )}
      {!isActive && <StartButton directory={directory} />}
      <DialogButton label="Leave a note" title="Leave a note" action="Save" onSubmit={note}>
        <label className="field">
          Note
          <textarea
            rows={4}
            maxLength={4000}
            required
            value={text}
            onChange={({ target }) => memory.write(key, target.value)}
          />
        </label>
        <label className="field">
          For
          <select name="feature" className="picker">
            <option value="">The next session</option>
            {features.map(
              (each) => !each.passes && <option key={each.id} value={each.id}>{`${each.id} (${each.status})`}</option>,
            )}
          </select>
        </label>
      </DialogButton>
    </div>
  );
}
