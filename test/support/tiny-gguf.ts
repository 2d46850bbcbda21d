import { writeFileSync } from "node:fs";

// A Llama with one layer and random weights, in llama.cpp's file format. It counts tokens as a real one does.

const WIDTH = 32;
const ALIGNMENT = 32;
const TEMPLATE =
  "{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}" +
  "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}" +
  "{% for call in message.tool_calls or [] %}<tool_call>\n" +
  '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n</tool_call>{% endfor %}' +
  "<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const f32 = (value: number) => Buffer.from(Float32Array.of(value).buffer);
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const padded = (bytes: Buffer) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

const [U32, I32, F32, STRING, ARRAY] = [4, 5, 6, 8, 9];
const one = (type: number, value: Buffer) => Buffer.concat([u32(type), value]);
const list = (type: number, values: Buffer[]) => Buffer.concat([u32(ARRAY), u32(type), u64(values.length), ...values]);

/** Its tokens are bytes and " word". It answers "word" to everything. */
export function writeTinyModel(path: string): void {
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  const pieces = ["▁", "wo", "rd", "word", "▁word"];
  const tokens = ["<unk>", "<s>", "</s>", ...bytes, ...pieces];
  const types = [2, 3, 3, ...bytes.map(() => 6), ...pieces.map(() => 1)];
  const counts = {
    context_length: 32_768,
    embedding_length: WIDTH,
    feed_forward_length: WIDTH,
    block_count: 1,
    "attention.head_count": 1,
    "attention.head_count_kv": 1,
  };
  const metadata = Object.entries({
    "general.architecture": one(STRING, text("llama")),
    ...Object.fromEntries(Object.entries(counts).map(([key, count]) => [`llama.${key}`, one(U32, u32(count))])),
    "llama.attention.layer_norm_rms_epsilon": one(F32, f32(1e-5)),
    "tokenizer.ggml.model": one(STRING, text("llama")),
    "tokenizer.ggml.tokens": list(STRING, tokens.map(text)),
    "tokenizer.ggml.scores": list(
      F32,
      tokens.map(() => f32(0)),
    ),
    "tokenizer.ggml.token_type": list(I32, types.map(u32)),
    "tokenizer.chat_template": one(STRING, text(TEMPLATE)),
  });

  let seed = 1;
  const random = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return (seed / 2_147_483_647 - 0.5) / 50;
  };
  const square = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  // Every embedding leans one way, and the output reads that lean as "word" or the end. So replies are short and valid.
  const likely = [tokens.indexOf("▁word"), tokens.indexOf("</s>")];
  const tensors: [string, number[], (row: number) => number][] = [
    ["token_embd", [WIDTH, tokens.length], (row) => random() + (row === likely[0] ? -1 : 1)],
    ["output", [WIDTH, tokens.length], (row) => random() + (row === likely[0] ? 1 : row === likely[1] ? -1 : 0)],
    ...["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"].map((name) => [name, [WIDTH], () => 1] as never),
    ...square.map((name) => [`blk.0.${name}`, [WIDTH, WIDTH], random] as never),
  ];
  const data = tensors.map(([, [columns = 1, rows = 1], weight]) =>
    padded(
      Buffer.from(Float32Array.from({ length: columns * rows }, (_, at) => weight(Math.floor(at / columns))).buffer),
    ),
  );
  const offsetOf = (at: number) => data.slice(0, at).reduce((total, each) => total + each.length, 0);
  const header = Buffer.concat([
    Buffer.from("GGUF"),
    u32(3),
    u64(tensors.length),
    u64(metadata.length),
    ...metadata.flatMap(([key, value]) => [text(key), value]),
    ...tensors.flatMap(([name, shape], at) => [
      text(`${name}.weight`),
      u32(shape.length),
      ...shape.map(u64),
      u32(0),
      u64(offsetOf(at)),
    ]),
  ]);
  writeFileSync(path, Buffer.concat([padded(header), ...data]));
}
