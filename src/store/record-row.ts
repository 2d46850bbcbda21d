import type { StoredRecord } from "../base/records.js";
import { damaged } from "./errors.js";

export interface RecordRow {
  key: string;
  value: string;
  version: number;
}

export function decodeRecord({ key, value, version }: RecordRow): StoredRecord {
  try {
    return { key, value: JSON.parse(value), version };
  } catch (error) {
    throw damaged(`The record ${key}`, error);
  }
}
