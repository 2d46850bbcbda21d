import { constants, isAscii } from "node:buffer";
import { decodedSlices } from "../../base/slices.js";
import type { Pipe } from "../sandbox/pipes.js";

/** Keeps what a pipe gives, up to a limit, in memory that is given back at once and not at some later collection. */
export class Collector {
  private readonly memory: ArrayBuffer;
  private room: number;
  dropped = 0;

  constructor(
    pipe: Pipe,
    limit: number,
    public onChunk?: (chunk: Buffer) => void,
  ) {
    this.room = Math.min(limit, constants.MAX_STRING_LENGTH);
    this.memory = new ArrayBuffer(0, { maxByteLength: this.room });
    pipe.stream.on("data", (chunk: Buffer) => {
      this.onChunk?.(chunk);
      const [size, kept] = [this.memory.byteLength, Math.min(this.room, chunk.length)];
      if (kept > 0) {
        this.memory.resize(size + kept);
        new Uint8Array(this.memory, size, kept).set(chunk.subarray(0, kept));
      }
      this.room -= kept;
      this.dropped += chunk.length - kept;
    });
  }

  /** Gives the output so far, and discards any more. */
  async finish(): Promise<string> {
    this.room = 0;
    this.onChunk = undefined;
    const bytes = Buffer.from(this.memory, 0, this.memory.byteLength);
    let text = "";
    // Text that is joined from slices is copied once more when it is first read.
    if (isAscii(bytes)) text = bytes.toString("latin1");
    else for await (const slice of decodedSlices(bytes)) text += slice;
    this.memory.resize(0);
    return text;
  }
}
