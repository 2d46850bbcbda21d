import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from "react";
import { messageOf } from "../../src/base/errors.js";
import { Button, IconButton } from "../ui/controls.js";
import { Problem } from "../ui/states.js";

const NEAR_END_PX = 60;
const NEAR_START_PX = 600;
const UNFOLDING_MS = 300;

interface ScrollerProps {
  /** Changes when an older page is put in front. Null when there is none left. */
  older: number | null;
  loadOlder(): Promise<void>;
  /** Changes when the person sends something, which returns them to the end. */
  sent: number;
  /** The message to go to, from a search. */
  found: { seq: number } | undefined;
  children: ReactNode;
}

/** Follows the end until the person scrolls away, and holds their place when an older page arrives. */
export function Scroller({ older, loadOlder, sent, found, children }: ScrollerProps): ReactNode {
  const frame = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const place = useRef({
    following: true,
    top: 0,
    width: 0,
    fromEnd: 0,
    loading: false,
    unfoldedAt: -Infinity,
  }).current;
  const [away, setAway] = useState(false);
  const [error, setError] = useState<string>();

  const load = (): void => {
    if (place.loading) return;
    place.loading = true;
    setError(undefined);
    loadOlder()
      .catch((failure: unknown) => setError(messageOf(failure)))
      .finally(() => {
        place.loading = false;
      });
  };
  const measure = (): void => {
    if (!frame.current) return;
    const { scrollTop, scrollHeight, clientHeight, clientWidth: width } = frame.current;
    const atEnd = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
    // Content that grows also moves the end away, so only a move upwards stops the following. A new width, as
    // when a phone turns or the pane opens, wraps the text anew and can move it upwards too.
    place.following = atEnd || (place.following && (scrollTop >= place.top || width !== place.width));
    Object.assign(place, { top: scrollTop, width, fromEnd: scrollHeight - scrollTop });
    setAway(!place.following);
  };
  const toEnd = (): void => {
    place.following = true;
    frame.current?.scrollTo(0, frame.current.scrollHeight);
    measure();
  };

  useEffect(() => {
    const observer = new ResizeObserver(() =>
      place.following && performance.now() - place.unfoldedAt > UNFOLDING_MS ? toEnd() : measure(),
    );
    for (const element of [frame.current, content.current]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(toEnd, [sent]);
  useLayoutEffect(() => {
    if (place.following) toEnd();
    else frame.current?.scrollTo(0, frame.current.scrollHeight - place.fromEnd);
  }, [older]);
  useLayoutEffect(() => {
    const message = found && content.current?.querySelector<HTMLElement>(`article[data-seq="${found.seq}"]`);
    if (!message) return undefined;
    place.following = false;
    message.classList.add("found");
    message.focus({ preventScroll: true });
    message.scrollIntoView({ block: "start" });
    measure();
    return () => message.classList.remove("found");
  }, [found]);

  return (
    <div className="scroller">
      <section
        ref={frame}
        aria-label="Conversation"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
        tabIndex={0}
        onScroll={() => {
          measure();
          if (older !== null && error === undefined && place.top < NEAR_START_PX) load();
        }}
        onClickCapture={({ target }) => {
          // What is being unfolded stays under the pointer, and what comes next is followed again.
          if (target instanceof Element && target.closest("summary")) place.unfoldedAt = performance.now();
        }}
      >
        <div ref={content} className="column transcript">
          {error !== undefined && <Problem text={error} />}
          {older !== null && (
            <Button tone="quiet" onClick={load}>
              Show earlier messages
            </Button>
          )}
          {children}
        </div>
      </section>
      {away && <IconButton className="round to-end" icon="down" label="Go to the latest message" onClick={toEnd} />}
    </div>
  );
}
