import { createHash } from 'node:crypto';
import type { EngineName, Variables } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import { type Listing, type ObjectStore, StoreClock, type StoredObject } from '../object-store.ts';
import { EngineVariables } from '../settings.ts';
import { type Download, readDigest, readStart, readWhole, type Transport, withRetries } from '../transport.ts';
import { Client } from './client.ts';
import { backendConnection, type Connection, type PlainBucket, plainConnection } from './connection.ts';
import {
  type Action,
  conditionFailed,
  conditionUnknown,
  credentialsRefused,
  explain,
  faultOf,
  mayPass,
} from './faults.ts';
import type { Input, Output } from './sdk-client.ts';

/** Other puts can change an object and change it back, so one refusal of a condition that holds proves nothing. */
const MOST_WRONG_REFUSALS = 3;

/** The bucket of an `s3` backend, reached as the engine reaches it when it runs with `env`. */
export function openBackendBucket(config: JsonObject, env: Variables, engine: EngineName = 'terraform'): S3Store {
  return new S3Store(backendConnection(config, new EngineVariables(env), engine));
}

export function openPlainBucket(bucket: PlainBucket): S3Store {
  return new S3Store(plainConnection(bucket));
}

export class S3Store implements ObjectStore {
  private client: Promise<Client> | undefined;
  private readonly clock = new StoreClock();
  /** Some stores know one condition and not the other. */
  private readonly unknownConditions = new Set<string>();
  /** Whether `If-Match` takes an ETag in its quotes, once a write has shown it. Ceph takes it only without. */
  private takesQuotes: boolean | undefined;
  private wrongRefusals = 0;

  constructor(private readonly connection: Connection) {}

  url(key: string): string {
    return `s3://${this.connection.bucket}/${key}`;
  }

  get(key: string, limit: number): Promise<StoredObject | undefined> {
    return this.read(key, undefined, async (download) => ({
      ...identityOf(download),
      body: await readWhole(download, limit, this.url(key)),
    }));
  }

  getStart(key: string, bytes: number): Promise<(StoredObject & { size: number }) | undefined> {
    return this.read(key, `bytes=0-${Math.max(bytes, 1) - 1}`, async (download) => ({
      ...identityOf(download),
      ...(await readStart(download, bytes)),
    }));
  }

  digest(key: string): Promise<string | undefined> {
    return this.read(key, undefined, readDigest);
  }

  put(key: string, body: Buffer): Promise<void> {
    return this.request('write', key, (client) => this.upload(client, key, body, {}));
  }

  async putIf(key: string, body: Buffer, etag: string | undefined): Promise<boolean> {
    if (etag === '') throw this.cannotGuard(key, 'it gives objects no ETag');
    const bare = etag?.replace(/^(W\/)?"|"$/g, '');
    if (await this.uploadIf(key, body, this.takesQuotes === false ? bare : etag)) {
      if (etag !== undefined) this.takesQuotes ??= true;
      return true;
    }
    // The object is read before a bare ETag is tried, since a store that cannot parse one might write regardless.
    if (this.takesQuotes !== undefined || (await this.getStart(key, 1))?.token !== etag) return false;
    if (bare !== etag && (await this.uploadIf(key, body, bare))) {
      this.takesQuotes = false;
      return true;
    }
    if (++this.wrongRefusals < MOST_WRONG_REFUSALS) return false;
    const header = etag === undefined ? 'If-None-Match' : 'If-Match';
    throw this.cannotGuard(key, `it refuses a write with ${header} although a read shows that the condition holds`);
  }

  delete(key: string): Promise<void> {
    return this.request('delete', key, async (client) => {
      await client.send('delete', this.object(key)).catch(unlessMissing);
    });
  }

  async list(prefix: string): Promise<Listing> {
    const found: Listing = { objects: [], folders: [] };
    for await (const { Contents = [], CommonPrefixes = [] } of this.pages({ Prefix: prefix, Delimiter: '/' })) {
      found.objects.push(
        ...Contents.map(({ Key = '', LastModified: at }) => ({ key: Key, modified: at ?? new Date(0) })),
      );
      found.folders.push(...CommonPrefixes.map(({ Prefix = '' }) => Prefix));
    }
    return found;
  }

  /** The keys at any depth below a prefix, of objects that are not empty. It leaps to the end of the folder `skipped`. */
  async *keys(prefix: string, skipped?: string, after?: string): AsyncGenerator<string> {
    for await (const { Contents = [], IsTruncated } of this.pages({ Prefix: prefix, StartAfter: after })) {
      for (const { Key = '', Size } of Contents) if (Size !== 0) yield Key;
      if (IsTruncated && skipped !== undefined && Contents.at(-1)?.Key?.startsWith(skipped)) {
        yield* this.keys(prefix, undefined, `${skipped}~`);
        return;
      }
    }
  }

  /** Throws if a write would be denied. Starting a multipart upload takes the same permissions as a write, and leaves the object alone. */
  async requireWritable(key: string): Promise<void> {
    const input = { ...this.object(key), ...this.connection.writing };
    try {
      const client = await this.connect();
      const { UploadId } = await withRetries(this.connection.retries, () => client.send('startUpload', input), mayPass);
      // Nothing depends on the abort, and a put has other requests to make before it ends.
      client.send('abortUpload', { ...this.object(key), UploadId }).catch(() => undefined);
    } catch (error) {
      if (faultOf(error).status !== 403 && !credentialsRefused(error)) return;
      throw explain(error, 'write', this.url(key), this.connection);
    }
  }

  now(): Date | undefined {
    return this.clock.now();
  }

  private read<T>(
    key: string,
    range: string | undefined,
    consume: (download: Download) => Promise<T>,
  ): Promise<T | undefined> {
    return this.request('read', key, async (client) => {
      const fetch = (Range?: string): Promise<Output> =>
        client.send('get', { ...this.object(key), ...this.connection.reading, Range });
      const output = await fetch(range)
        .catch((error: unknown) => {
          // An empty object has no first byte.
          if (faultOf(error).status === 416) return fetch();
          throw error;
        })
        .catch(unlessMissing);
      return output?.download && consume(output.download);
    });
  }

  private async *pages(query: Omit<Input, 'Bucket'> & { Prefix: string }): AsyncGenerator<Output> {
    let token: string | undefined;
    do {
      const input = { ...query, Bucket: this.connection.bucket, ContinuationToken: token };
      const page = await this.request('list', query.Prefix, (client) => client.send('list', input));
      token = page.IsTruncated ? page.NextContinuationToken : undefined;
      if (page.IsTruncated && !token) {
        throw new Failure(
          `Cannot list all of ${this.url(query.Prefix)}: the store lacks ListObjectsV2. Keep fewer objects there.`,
        );
      }
      yield page;
    } while (token);
  }

  private uploadIf(key: string, body: Buffer, etag: string | undefined): Promise<boolean> {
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

  private async upload(client: Client, key: string, body: Buffer, condition: Record<string, string>): Promise<void> {
    // Buckets with Object Lock demand a checksum, and every store knows this one.
    const ContentMD5 = createHash('md5').update(body).digest('base64');
    const content = { Body: body, ContentLength: body.length, ContentMD5 };
    await client.send('put', { ...this.object(key), ...this.connection.writing, ...condition, ...content });
  }

  private cannotGuard(key: string, reason: string): Failure {
    return new Failure(
      `Cannot write ${this.url(key)} on a condition, which keeps racing puts apart: ${reason}. ` +
        `Upgrade the store, or, if a cache or gateway stands before it, name the store itself in ${this.connection.names.endpoint}.`,
    );
  }

  private async request<T>(action: Action, key: string, attempt: (client: Client) => Promise<T>): Promise<T> {
    try {
      const client = await this.connect();
      return await withRetries(this.connection.retries, () => attempt(client), mayPass);
    } catch (error) {
      throw explain(error, action, this.url(key), this.connection);
    }
  }

  private connect(): Promise<Client> {
    return (this.client ??= this.connection.clientConfig().then((config) => {
      // The transport also carries requests to STS, whose clock is another.
      const handle: Transport['handle'] = async (request) => {
        const result = await config.requestHandler.handle(request);
        this.clock.observe(result.response.headers.date);
        return result;
      };
      return new Client({ ...config, requestHandler: { handle } });
    }));
  }

  private object(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.connection.bucket, Key: key };
  }
}

function identityOf({ headers }: Download): Omit<StoredObject, 'body'> {
  const etag = headers.etag ?? '';
  return { tag: etag, token: etag, modified: new Date(headers['last-modified'] ?? 0) };
}

function unlessMissing(error: unknown): undefined {
  if (faultOf(error).code !== 'NoSuchKey') throw error;
  return undefined;
}
