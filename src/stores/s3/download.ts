import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { tooLarge } from '../../limits.ts';
import type { StoredObject } from '../object-store.ts';

/** The reply to a read, in the SDK's words. */
export interface Download {
  Body?: unknown;
  ContentLength?: number;
  ContentRange?: string;
  ETag?: string;
  LastModified?: Date;
}

// Node fails the stream of a body that is shorter than announced, so none of these returns part of an object unasked.

export async function readWhole(reply: Download, limit: number, url: string): Promise<StoredObject> {
  const refusal = (): Error => tooLarge(url, limit, 'Check that it is the object you mean, and make it smaller.');
  if ((reply.ContentLength ?? 0) > limit) {
    bodyOf(reply).destroy();
    throw refusal();
  }
  const { body, seen } = await collect(reply, limit, true);
  if (seen > limit) throw refusal();
  return stored(reply, body);
}

export async function readStart(reply: Download, bytes: number): Promise<StoredObject & { size: number }> {
  // A store that ignores `Range` sends the whole object. If it gives no length either, the bytes must be counted.
  const total = /\/(\d+)$/.exec(reply.ContentRange ?? '')?.[1];
  const size = total === undefined ? reply.ContentLength : Number(total);
  const { body, seen } = await collect(reply, bytes, size !== undefined);
  return { ...stored(reply, body), size: size ?? seen };
}

export async function readDigest(reply: Download): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of bodyOf(reply)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

/** Keeps the first `most` bytes. With a known length they go into one buffer, which halves the peak of memory. */
async function collect(reply: Download, most: number, stopBeyond: boolean): Promise<{ body: Buffer; seen: number }> {
  const whole = reply.ContentLength === undefined ? undefined : Buffer.alloc(Math.min(reply.ContentLength, most));
  const chunks: Buffer[] = [];
  let seen = 0;
  for await (const chunk of bodyOf(reply) as AsyncIterable<Buffer>) {
    if (seen < most) {
      if (whole) chunk.copy(whole, seen);
      else chunks.push(chunk);
    }
    seen += chunk.length;
    if (seen > most && stopBeyond) break;
  }
  return { body: whole ?? Buffer.concat(chunks, Math.min(seen, most)), seen };
}

function stored(reply: Download, body: Buffer): StoredObject {
  return { body, tag: reply.ETag ?? '', token: reply.ETag ?? '', modified: reply.LastModified ?? new Date(0) };
}

function bodyOf(reply: Download): Readable {
  return reply.Body as Readable;
}
