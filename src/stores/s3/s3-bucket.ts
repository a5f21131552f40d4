import { createHash } from 'node:crypto';
import { Failure } from '../../failure.ts';
import type { Listing, ObjectStore, StoreClock, StoredObject } from '../object-store.ts';
import { Client } from './client.ts';
import type { Connection } from './connection.ts';
import { type Download, readDigest, readStart, readWhole } from './download.ts';
import { credentialsRefused, explain, type Action } from './explain.ts';
import { conditionFailed, conditionUnknown, replyOf } from './reply.ts';
import { withRetries } from './retry.ts';

export class S3Bucket implements ObjectStore {
  private client: Promise<Client> | undefined;
  private clock: StoreClock | undefined;
  /** Some stores know one condition and not the other. */
  private readonly unknownConditions = new Set<string>();

  constructor(private readonly connection: Connection) {}

  url(key: string): string {
    return `s3://${this.connection.bucket}/${key}`;
  }

  get(key: string, limit: number): Promise<StoredObject | undefined> {
    return this.read(key, undefined, (reply) => readWhole(reply, limit, this.url(key)));
  }

  getStart(key: string, bytes: number): Promise<(StoredObject & { size: number }) | undefined> {
    return this.read(key, `bytes=0-${Math.max(bytes, 1) - 1}`, (reply) => readStart(reply, bytes));
  }

  digest(key: string): Promise<string | undefined> {
    return this.read(key, undefined, readDigest);
  }

  put(key: string, body: Buffer): Promise<void> {
    return this.request('write', key, (client) => this.upload(client, key, body, {}));
  }

  putIf(key: string, body: Buffer, etag: string | undefined): Promise<boolean> {
    const [condition, value] = etag === undefined ? ['IfNoneMatch', '*'] : ['IfMatch', etag];
    return this.request('write', key, async (client) => {
      if (!this.unknownConditions.has(condition)) {
        try {
          await this.upload(client, key, body, { [condition]: value });
          return true;
        } catch (error) {
          if (conditionFailed(error, etag !== undefined)) return false;
          if (!conditionUnknown(error)) throw error;
        }
      }
      await this.upload(client, key, body, {});
      this.unknownConditions.add(condition);
      return true;
    });
  }

  delete(key: string): Promise<void> {
    return this.request('delete', key, async (client) => {
      await client.send('delete', this.object(key)).catch(unlessMissing);
    });
  }

  async list(prefix: string): Promise<Listing> {
    const found: Listing = { objects: [], folders: [] };
    let token: string | undefined;
    do {
      const input = { Bucket: this.connection.bucket, Prefix: prefix, Delimiter: '/', ContinuationToken: token };
      const page = await this.request('list', prefix, (client) => client.send('list', input));
      for (const { Key = '', LastModified = new Date(0) } of page.Contents ?? []) {
        found.objects.push({ key: Key, modified: LastModified });
      }
      for (const { Prefix = '' } of page.CommonPrefixes ?? []) found.folders.push(Prefix);
      token = page.IsTruncated ? page.NextContinuationToken : undefined;
      if (page.IsTruncated && !token) {
        throw new Failure(
          `Cannot list all of ${this.url(prefix)}: the store lacks ListObjectsV2. Keep fewer objects there.`,
        );
      }
    } while (token);
    return found;
  }

  /** Starting a multipart upload takes the same permissions as a write, and leaves the object alone. */
  async requireWritable(key: string): Promise<void> {
    const input = { ...this.object(key), ...this.connection.writing };
    try {
      const client = await this.connect();
      const { UploadId } = await withRetries(this.connection.retries, () => client.send('startUpload', input));
      // Nothing depends on the abort, and a put has other requests to make before it ends.
      client.send('abortUpload', { ...this.object(key), UploadId }).catch(() => undefined);
    } catch (error) {
      if (replyOf(error).status !== 403 && !credentialsRefused(error)) return;
      throw explain(error, 'write', this.url(key), this.connection);
    }
  }

  now(): Date | undefined {
    return this.clock?.now();
  }

  private read<T>(
    key: string,
    range: string | undefined,
    consume: (reply: Download) => Promise<T>,
  ): Promise<T | undefined> {
    return this.request('read', key, async (client) => {
      const fetch = (Range?: string): Promise<Download> =>
        client.send('get', { ...this.object(key), ...this.connection.reading, Range });
      const reply = await fetch(range)
        .catch((error: unknown) => {
          // An empty object has no first byte.
          if (replyOf(error).status === 416) return fetch();
          throw error;
        })
        .catch(unlessMissing);
      return reply && consume(reply);
    });
  }

  private async upload(client: Client, key: string, body: Buffer, condition: Record<string, string>): Promise<void> {
    // Buckets with Object Lock demand a checksum, and every store knows this one.
    const ContentMD5 = createHash('md5').update(body).digest('base64');
    const content = { Body: body, ContentLength: body.length, ContentMD5 };
    await client.send('put', { ...this.object(key), ...this.connection.writing, ...condition, ...content });
  }

  private async request<T>(action: Action, key: string, attempt: (client: Client) => Promise<T>): Promise<T> {
    try {
      const client = await this.connect();
      return await withRetries(this.connection.retries, () => attempt(client));
    } catch (error) {
      throw explain(error, action, this.url(key), this.connection);
    }
  }

  private connect(): Promise<Client> {
    return (this.client ??= this.connection.clientConfig().then((config) => {
      this.clock = config.requestHandler.clock;
      return new Client(config);
    }));
  }

  private object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.connection.bucket, Key: key };
  }
}

function unlessMissing(error: unknown): undefined {
  if (replyOf(error).code !== 'NoSuchKey') throw error;
  return undefined;
}
