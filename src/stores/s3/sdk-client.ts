import {
  AbortMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  type ListObjectsV2CommandInput,
  type ListObjectsV2CommandOutput,
  PutObjectCommand,
  type PutObjectCommandInput,
  S3Client,
  type S3ClientConfig,
} from '@aws-sdk/client-s3';
import type { AwsCredentialIdentity, AwsCredentialIdentityProvider, RequestSigner } from '@smithy/types';
import type { Download, HttpResponse, Transport } from '../transport.ts';
import type { ServiceAddress } from './settings.ts';

export interface ClientConfig extends Partial<ServiceAddress> {
  region: string;
  forcePathStyle: boolean;
  credentials: AwsCredentialIdentity | AwsCredentialIdentityProvider;
  /** In place of signature version 4. */
  signer?: RequestSigner;
  requestHandler: Pick<Transport, 'handle'>;
}

/** The calls to S3 that we make. Their input and output have the SDK's names. */
export type Call = 'get' | 'put' | 'delete' | 'list' | 'startUpload' | 'abortUpload';

export interface Input
  extends
    Partial<Omit<PutObjectCommandInput, 'Bucket' | 'Body'>>,
    Pick<ListObjectsV2CommandInput, 'Prefix' | 'Delimiter' | 'ContinuationToken' | 'StartAfter'> {
  Bucket: string;
  Body?: Buffer;
  Range?: string;
  UploadId?: string;
}

export interface Output extends Pick<
  ListObjectsV2CommandOutput,
  'Contents' | 'CommonPrefixes' | 'IsTruncated' | 'NextContinuationToken'
> {
  UploadId?: string;
  /** Of a `get`. */
  download?: Download;
}

const COMMANDS = {
  get: GetObjectCommand,
  put: PutObjectCommand,
  delete: DeleteObjectCommand,
  list: ListObjectsV2Command,
  startUpload: CreateMultipartUploadCommand,
  abortUpload: AbortMultipartUploadCommand,
} satisfies Record<Call, unknown>;

/** Each setting left out here is looked up in variables and files that Terraform may read otherwise, at a cost. */
const fixed: S3ClientConfig = {
  // The store retries instead, as the SDK's retries end where the body begins.
  maxAttempts: 1,
  retryMode: 'standard',
  // Many S3-compatible stores reject the SDK's default checksums.
  requestChecksumCalculation: 'WHEN_REQUIRED',
  responseChecksumValidation: 'WHEN_REQUIRED',
  expectContinueHeader: false,
  ignoreConfiguredEndpointUrls: true,
  useFipsEndpoint: false,
  useDualstackEndpoint: false,
  useArnRegion: false,
  disableS3ExpressSessionAuth: false,
  authSchemePreference: [],
  defaultsMode: 'legacy',
  userAgentAppId: 'concourse-terraform-resource',
  defaultUserAgentProvider: () => Promise.resolve([['aws-sdk-js']]),
};

export class SdkClient {
  private readonly sdk: S3Client;

  constructor(config: ClientConfig) {
    this.sdk = new S3Client({ ...fixed, ...config });
  }

  /** With a `response` that the store has already given, nothing is sent, and the SDK reads that. */
  async send(call: Call, input: Input, response?: Omit<HttpResponse, 'body'> & { body: Buffer }): Promise<Output> {
    // Each command takes the fields that it knows, so one command's types can stand for all.
    const command = new (COMMANDS[call] as typeof GetObjectCommand)({ Key: undefined, ...input });
    let download: Download | undefined;
    command.middlewareStack.add(
      (next) => async (args) => {
        const result = response ? { response } : await next(args);
        download = result.response as Download;
        return result;
      },
      { step: 'deserialize', priority: 'low' },
    );
    return { ...(await this.sdk.send(command)), download };
  }
}
