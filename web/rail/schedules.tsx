import cronstrue from "cronstrue";
import type { ReactNode } from "react";
import type { ScheduleView } from "../../src/api/views.js";
import { useStore } from "../state/store.js";
import { useLoad } from "../state/use-load.js";
import { useWorkspace } from "../state/workspace.js";
import { IconButton, Link } from "../ui/controls.js";
import { DialogButton } from "../ui/dialog.js";
import { span, titleOf, when } from "../ui/format.js";
import { Await, Empty } from "../ui/states.js";
import { attempt } from "../ui/toast.js";

function describe(timing: ScheduleView["timing"]): string {
  if (timing.kind === "once") return "Once";
  if (timing.kind === "interval") return `Every ${span(timing.everyMs)}`;
  try {
    return `${cronstrue.toString(timing.cron, { use24HourTimeFormat: true })} (${timing.timeZone})`;
  } catch {
    // The gateway's parser takes a few forms that have no words here.
    return `${timing.cron} (${timing.timeZone})`;
  }
}

function Schedule({ schedule, onChange }: { schedule: ScheduleView; onChange(): void }): ReactNode {
  const { client, list } = useWorkspace();
  const { id, prompt, timing, nextAt, paused } = schedule;
  const session = useStore(list).sessions?.find((other) => other.id === schedule.session);
  return (
    <li className="card schedule">
      <p className="prompt">{prompt}</p>
      <p className="muted">{describe(timing)}</p>
      <p className="muted">{paused === null ? `Next: ${when(nextAt)}` : `Paused: ${paused}`}</p>
      <div className="row">
        <Link className="clip grow" to={{ session: schedule.session }}>
          {session ? titleOf(session) : "Open its session"}
        </Link>
        <IconButton
          icon={paused === null ? "pause" : "play"}
          label={paused === null ? "Pause" : "Resume"}
          onClick={() => attempt(() => client.pauseSchedule(id, paused === null).then(onChange))}
        />
        <DialogButton
          icon="trash"
          label="Remove schedule"
          title="Remove this schedule?"
          action="Remove"
          danger
          onSubmit={() => client.unschedule(id).then(onChange)}
        >
          <p className="plain">{prompt}</p>
        </DialogButton>
      </div>
    </li>
  );
}

export function Schedules(): ReactNode {
  const { list } = useWorkspace();
  const loaded = useLoad("schedules", (client) => client.schedules(), useStore(list));
  return (
    <Await loaded={loaded}>
      {(schedules) =>
        schedules.length === 0 ? (
          <Empty icon="clock" title="Nothing is scheduled">
            <p>Ask for it in a session: “Every weekday at 9, check the build.”</p>
          </Empty>
        ) : (
          <ul>
            {schedules.map((schedule) => (
              <Schedule key={schedule.id} schedule={schedule} onChange={loaded.reload} />
            ))}
          </ul>
        )
      }
    </Await>
  );
}
