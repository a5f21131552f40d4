import {
  AbortMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectCommand,
  GetObjectCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  S3Client,
  type S3ClientConfig,
} from '@aws-sdk/client-s3';
import type { ClientConfig } from './connection.ts';
import type { Input, Operation, Output } from './operation.ts';
import type { Answer } from './transport.ts';

const COMMANDS = {
  get: GetObjectCommand,
  put: PutObjectCommand,
  delete: DeleteObjectCommand,
  list: ListObjectsV2Command,
  startUpload: CreateMultipartUploadCommand,
  abortUpload: AbortMultipartUploadCommand,
} satisfies Record<Operation, unknown>;

/** Each setting left out here is looked up in variables and files that Terraform may read otherwise, at a cost. */
const fixed: S3ClientConfig = {
  // retry.ts retries instead, as the SDK's retries end where the body begins.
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

  /** With an `answer` that the store has already given, nothing is sent, and the SDK reads that. */
  send(operation: Operation, input: Input, answer?: Answer): Promise<Output> {
    // Each command takes the fields that it knows, so one command's types can stand for all.
    const command = new (COMMANDS[operation] as typeof GetObjectCommand)({ Key: undefined, ...input });
    if (answer) {
      const answered = (): Promise<{ response: Answer }> => Promise.resolve({ response: answer });
      command.middlewareStack.add(() => answered, { step: 'deserialize', priority: 'low' });
    }
    return this.sdk.send(command);
  }
}
