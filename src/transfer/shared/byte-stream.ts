import { createReadStream } from "node:fs";
import { pipeline, Readable, type Transform } from "node:stream";
import zlib from "node:zlib";
import { codeOf, PerdureError } from "../../base/errors.js";

type Chunks = AsyncIterable<Buffer>;

const START_BYTES = 1024;

/** A stream's first bytes, and the whole stream still to read. */
export async function peek(chunks: Chunks): Promise<[start: Buffer, whole: Chunks]> {
  const source = chunks[Symbol.asyncIterator]();
  let start: Buffer = Buffer.alloc(0);
  while (start.length < START_BYTES) {
    const next = await source.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* whole(): Chunks {
    try {
      yield start;
      for (let next = await source.next(); !next.done; next = await source.next()) yield next.value;
    } finally {
      await source.return?.();
    }
  }
  return [start.subarray(0, START_BYTES), whole()];
}

function decompressorFor(start: Buffer, path: string): Transform | undefined {
  // Flushing keeps what comes before the cut in a file that was cut off.
  if (start[0] === 0x1f && start[1] === 0x8b) return zlib.createGunzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH });
  if (start.toString("hex", 0, 4) !== "28b52ffd") return undefined;
  const { createZstdDecompress } = zlib as { createZstdDecompress?: () => Transform };
  if (createZstdDecompress) return createZstdDecompress();
  const advice = "Use Node 22.15 or newer, or unpack it first with `zstd -d`.";
  throw new PerdureError("invalid", `${path} is compressed with zstd, which this Node can't read. ${advice}`);
}

/** A file's bytes, unpacked if they are compressed. `onRead` is told how much of the file has been read. */
export async function* unpacked(path: string, onRead: (bytes: number) => void = () => {}): Chunks {
  const file = createReadStream(path, { highWaterMark: 1 << 18 });
  try {
    const [start, whole] = await peek(file);
    const decompressor = decompressorFor(start, path);
    for await (const chunk of decompressor ? pipeline(Readable.from(whole), decompressor, () => {}) : whole) {
      onRead(file.bytesRead);
      yield chunk;
    }
  } catch (error) {
    if (!/^(Z_|ZSTD_)/.test(codeOf(error) ?? "")) throw error;
    throw new PerdureError("invalid", `${path} is compressed, and damaged. Copy it again.`, { cause: error });
  } finally {
    file.destroy();
  }
}
