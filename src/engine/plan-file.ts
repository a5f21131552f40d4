import { encode } from '@msgpack/msgpack';
import { unzipSync, zipSync } from 'fflate';
import { Failure } from '../failure.ts';
import { limits, tooLarge } from '../limits.ts';
import type { Binding } from './binding.ts';

// A plan file is a zip whose `tfplan` is a protobuf message. Since Terraform 0.12, its field 13 is the backend:
// 1 the type, 2 a message whose field 1 is the settings as MessagePack, 3 the workspace.
const BACKEND_FIELD = 13;
const [VARINT, FIXED_64, BYTES, FIXED_32] = [0, 1, 2, 5];

/**
 * Terraform applies a plan with the backend's settings that the plan embeds, and has no flag to give others. So they
 * are replaced: with none before the plan is stored, and with today's before it is applied.
 * Gives nothing for a plan that OpenTofu has encrypted.
 */
export function withBackend(planFile: Buffer, { type, config, workspace }: Binding): Buffer | undefined {
  if (planFile.toString('latin1', 0, 1) === '{') return undefined;
  const backend = [field(1, Buffer.from(type)), field(2, field(1, encode(config))), field(3, Buffer.from(workspace))];
  const files = unzip(planFile);
  if (!files.tfplan) throw damaged();
  const tfplan = Buffer.concat([
    ...fieldsBut(BACKEND_FIELD, files.tfplan),
    field(BACKEND_FIELD, Buffer.concat(backend)),
  ]);
  return Buffer.from(zipSync({ ...files, tfplan }, { level: 0 }));
}

function unzip(planFile: Buffer): Record<string, Uint8Array> {
  let size = 0;
  let files: Record<string, Uint8Array>;
  try {
    files = unzipSync(planFile, { filter: ({ originalSize }) => (size += originalSize) <= limits.planBytes });
  } catch {
    throw damaged();
  }
  if (size > limits.planBytes) throw tooLarge('The plan', limits.planBytes, 'Split the configuration.');
  return files;
}

function damaged(): Failure {
  return new Failure('The saved plan is damaged: it is not a plan file. Plan again with plan_only: true.');
}

function fieldsBut(dropped: number, message: Uint8Array): Uint8Array[] {
  let at = 0;
  const readVarint = (): number => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = message[at++];
      if (byte === undefined) throw damaged();
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  };
  const kept: Uint8Array[] = [];
  while (at < message.length) {
    const start = at;
    const tag = readVarint();
    const wireType = tag % 8;
    const value = wireType === VARINT || wireType === BYTES ? readVarint() : 0;
    at += { [BYTES]: value, [FIXED_64]: 8, [FIXED_32]: 4 }[wireType] ?? 0;
    if (Math.floor(tag / 8) !== dropped) kept.push(message.subarray(start, at));
  }
  return kept;
}

function field(number: number, content: Uint8Array): Buffer {
  const varint = (value: number): number[] => (value < 128 ? [value] : [(value % 128) + 128, ...varint(value >>> 7)]);
  return Buffer.concat([Buffer.from([...varint(number * 8 + BYTES), ...varint(content.length)]), content]);
}
