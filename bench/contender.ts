/** What a model is asked, reduced to what decides its reply. */
export interface Request {
  characters: number;
  kind: "call" | "answer" | "summary";
}

/** The texts of the workload, and the model that every contender's adapter calls. */
export interface Script {
  readonly window: number;
  readonly instructions: string;
  readonly tool: { name: string; description: string };
  question(): string;
  result(): string;
  /** Empty text is a call of the tool. */
  reply(request: Request): { text: string; callId: string; inputTokens: number; outputTokens: number };
}

export interface Conversation {
  turn(): Promise<void>;
  /** Finds the latest entry, and gives what makes one branch there. */
  forker(): Promise<() => Promise<unknown>>;
}

/** One runtime, open on one directory. */
export interface Opened {
  /** The same conversation in every process. */
  main(): Promise<Conversation>;
  another(): Promise<Conversation>;
  /** Stores what that many turns of `main` would, where taking them is too slow. */
  writeHistory?(turns: number): void;
  /** Adds a session that waits for a far-off time. */
  addSleeper?(): Promise<void>;
  /** Adds a session whose tool waits for an event, until a far-off time. */
  addWaiter?(): Promise<void>;
  /** Lists up to 100 sessions, or as few more as it can, and gives their number. */
  firstPage?(): Promise<number>;
  /** Does now what it would do in the background. */
  catchUp?(): Promise<void>;
  close(): Promise<void>;
}

export type Open = (
  directory: string,
  script: Script,
  options: { timers: boolean; hooks?: boolean },
) => Promise<Opened>;
