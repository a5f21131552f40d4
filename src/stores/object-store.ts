import { Failure } from '../failure.ts';

export interface StoredObject {
  body: Buffer;
  etag: string;
  modified: Date;
}

/**
 * One S3 bucket. Every call retries within bounds, and then throws a `Failure` that names the object, the cause and
 * the remedy. Only "no such key" is `undefined`: a missing bucket or a 403 throws.
 */
export interface Bucket {
  /** `s3://bucket/key`, for messages. */
  url(key: string): string;
  /** Refuses an object above `limit` bytes without downloading it. */
  get(key: string, limit: number): Promise<StoredObject | undefined>;
  /** The first `bytes` of an object, in one request; `size` is that of the whole. */
  getStart(key: string, bytes: number): Promise<(StoredObject & { size: number }) | undefined>;
  /** The SHA-256 of an object, in hex, computed without holding it in memory. */
  digest(key: string): Promise<string | undefined>;
  put(key: string, body: Buffer): Promise<void>;
  /**
   * Writes only if the object still has this ETag (`undefined`: only if it is absent), else gives `false`. That can
   * also be the answer to a retry of a write whose reply was lost. Where the store has no conditions, it just writes.
   */
  putIf(key: string, body: Buffer, etag: string | undefined): Promise<boolean>;
  delete(key: string): Promise<void>;
  /** The objects directly below a prefix. */
  list(prefix: string): Promise<{ key: string; modified: Date }[]>;
  /** Throws if a write to this key would be denied. It never changes the object. */
  requireWritable(key: string): Promise<void>;
}

/** The store answered 403. */
export class AccessDenied extends Failure {}
