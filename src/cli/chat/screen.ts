import stringWidth from "string-width";

/** The lines at the bottom that are redrawn, and where the cursor is among them. */
export interface Frame {
  lines: string[];
  row: number;
  column: number;
}

const FRAME_MS = 25;
const BEGIN_UPDATE = "\x1b[?2026h\x1b[?25l";
const END_UPDATE = "\x1b[?25h\x1b[?2026l";
/** Erasing starts past the first column. From there tmux would see a screen clear, and copy it to its history. */
const ERASE_DOWN = "\r\x1b[K\x1b[C\x1b[J\r";
const NO_FRAME: Frame = { lines: [], row: 0, column: 0 };

function up(rows: number): string {
  return rows > 0 ? `\x1b[${rows}A` : "";
}

/** Finished lines go to the terminal's own scrollback. Only the frame under them is ever redrawn. */
export class Screen {
  #shown = NO_FRAME;
  #finished: string[] = [];
  #lastKind: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;
  #lent = false;

  constructor(private readonly frameOf: () => Frame) {}

  /** The last column stays empty, since terminals differ on what filling it does. */
  get width(): number {
    return Math.max(10, (process.stdout.columns || 80) - 1);
  }

  get height(): number {
    return Math.max(4, (process.stdout.rows || 24) - 1);
  }

  /** A blank line goes before the lines, unless the last ones were of the same `kind`. */
  print(lines: readonly string[], kind?: string): void {
    if (lines.length === 0) return;
    if (kind === undefined || kind !== this.#lastKind) this.#finished.push("");
    this.#lastKind = kind;
    this.#finished.push(lines.join("\r\n"));
    this.refresh();
  }

  refresh(): void {
    if (!this.#closed && !this.#lent) this.#timer ??= setTimeout(() => this.#draw(this.frameOf()), FRAME_MS);
  }

  clear(): void {
    process.stdout.write("\x1b[H\x1b[2J");
    this.#shown = NO_FRAME;
  }

  /** Takes the frame away, and leaves the cursor where a shell's prompt belongs. */
  hide(): void {
    this.#draw(NO_FRAME);
  }

  /** Leaves the terminal to another program. What is printed meanwhile comes afterwards. */
  async lend<T>(work: () => Promise<T>): Promise<T> {
    this.hide();
    this.#lent = true;
    try {
      return await work();
    } finally {
      this.#lent = false;
      this.refresh();
    }
  }

  close(): void {
    this.hide();
    this.#closed = true;
  }

  /** A terminal that was made narrower has broken the old lines into more rows. */
  #rowsAboveCursor(): number {
    const columns = this.width + 1;
    const { lines, row, column } = this.#shown;
    const heights = lines.slice(0, row).map((line) => Math.ceil(stringWidth(line) / columns) || 1);
    return heights.reduce((sum, rows) => sum + rows, Math.floor(column / columns));
  }

  #draw(frame: Frame): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    // What scrolls off the top can't be erased again.
    const cut = Math.max(0, frame.lines.length - this.height);
    const lines = frame.lines.slice(cut);
    const row = Math.max(0, frame.row - cut);
    const body = this.#finished.map((text) => `${text}\r\n`).join("") + lines.join("\r\n");
    const toCursor = `${up(lines.length - 1 - row)}\x1b[${frame.column + 1}G`;
    process.stdout.write(BEGIN_UPDATE + up(this.#rowsAboveCursor()) + ERASE_DOWN + body + toCursor + END_UPDATE);
    this.#finished = [];
    this.#shown = { lines, row, column: frame.column };
  }
}
