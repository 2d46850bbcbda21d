/** The other processes that share a database across machines. */
export interface Peers {
  /** This machine's name, which stays the same across restarts. */
  readonly node: string;
  /** The live process that holds a session, unless it is this one. */
  holderOf(session: string): Promise<string | undefined>;
  /** A live process that serves on a machine. */
  servingOn(node: string): Promise<string | undefined>;
  /** Whether no process served on that machine when this one last renewed its leases. */
  seemsAway(node: string): boolean;
  isAlive(process: string): Promise<boolean>;
  /** Sends JSON of any size to one process, or with null to all others. It arrives in order, and at most once. */
  send(to: string | null, message: unknown): Promise<void>;
  /** Gets the messages whose `type` is one of `types`. Validate them before use. */
  listen(types: readonly string[], listener: (message: unknown, from: string) => void): void;
  /** False: this process could not renew its leases in time, so others may be running its sessions. True: it can again. */
  onContact(listener: (connected: boolean) => void): void;
}
