import type { ClientConfig } from './connection.ts';
import { sendDirectly } from './direct.ts';
import { type Download, readStart } from './download.ts';
import type { Input, Operation, Output } from './operation.ts';
import type { SdkClient } from './sdk-client.ts';
import type { Answer } from './transport.ts';

const REPLY_BYTES = 64 * 1024;

/**
 * Starting the SDK takes longer than all the rest of a check, so usual requests go out directly. The SDK sends the
 * others and reads every error. From then on it sends everything, as only it can learn the store's clock.
 */
export class Client {
  private sdk: Promise<SdkClient> | undefined;

  constructor(private readonly config: ClientConfig) {}

  async send(operation: Operation, input: Input): Promise<Output> {
    const answer = this.sdk ? undefined : await sendDirectly(this.config, operation, input);
    if (!answer) return (await this.loadSdk()).send(operation, input);

    const { statusCode } = answer;
    if (operation === 'get' && [200, 206].includes(statusCode)) return downloadOf(answer);
    const { body } = await readStart(downloadOf(answer), REPLY_BYTES);
    // A new environment, or one that only the old resource has put, has no index.
    if (statusCode === 404 && body.includes('<Code>NoSuchKey</Code>')) throw noSuchKey();
    const UploadId = /<UploadId>([^<&]+)</.exec(body.toString())?.[1];
    const understood = operation === 'startUpload' ? UploadId !== undefined : operation !== 'get' && body.length === 0;
    if (understood && [200, 204].includes(statusCode)) return { UploadId };
    return (await this.loadSdk()).send(operation, input, { ...answer, body });
  }

  private loadSdk(): Promise<SdkClient> {
    return (this.sdk ??= import('./sdk-client.ts').then(({ SdkClient }) => new SdkClient(this.config)));
  }
}

function downloadOf({ headers, body }: Answer): Download {
  const [length, modified] = [headers['content-length'], headers['last-modified']];
  return {
    Body: body,
    ContentLength: length === undefined ? undefined : Number(length),
    ContentRange: headers['content-range'],
    ETag: headers.etag,
    LastModified: modified === undefined ? undefined : new Date(modified),
  };
}

/** As the SDK throws it. */
function noSuchKey(): Error {
  return Object.assign(new Error('No such key'), { Code: 'NoSuchKey', $metadata: { httpStatusCode: 404 } });
}
