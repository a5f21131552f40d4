import { Failure, messageOf } from '../../failure.ts';
import { AccessDenied } from '../object-store.ts';
import { isNetworkFault, isPassingStatus, NetworkError } from '../transport.ts';
import type { Connection } from './connection.ts';

export type Action = 'read' | 'write' | 'delete' | 'list';

const permissions: Record<Action, string> = {
  read: 's3:GetObject on it, and s3:ListBucket on the bucket, without which a missing object is denied too',
  write: 's3:PutObject on it',
  delete: 's3:DeleteObject on it',
  list: 's3:ListBucket on the bucket',
};
const credentialCodes =
  /^(InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken(Id)?|TokenRefreshRequired)$/;
const regionCodes =
  /^(PermanentRedirect|AuthorizationHeaderMalformed|InvalidRegion|IllegalLocationConstraintException)$/;
const passingCodes = /^(RequestTimeout|RequestTimeTooSkewed|SlowDown|BadDigest|IncompleteBody|OperationAborted)$/;

/** What an error says of the store's response. Without one, `status` is absent and `code` is Node's. */
export interface Fault {
  status: number | undefined;
  code: string;
  /** The bucket's region, where the store tells it. */
  region: string | undefined;
  /** The SDK has learnt the store's clock, so that the next signature will fit. */
  clockCorrected: boolean;
}

interface SdkError {
  code?: string;
  Code?: string;
  Region?: string;
  $metadata?: { httpStatusCode?: number; clockSkewCorrected?: boolean };
  $response?: { statusCode?: number; headers?: Record<string, string> };
}

export function faultOf(error: unknown): Fault {
  const { code, Code, Region, $metadata, $response } = error as SdkError;
  return {
    status: $metadata?.httpStatusCode ?? $response?.statusCode,
    code: Code ?? code ?? '',
    region: Region ?? $response?.headers?.['x-amz-bucket-region'],
    clockCorrected: $metadata?.clockSkewCorrected ?? false,
  };
}

export function conditionFailed(error: unknown, mustExist: boolean): boolean {
  const { status, code } = faultOf(error);
  if (status === 404) return mustExist && code !== 'NoSuchBucket';
  return status === 412 || code === 'ConditionalRequestConflict';
}

/** How stores say that they have no conditional writes. If the cause is another, the plain write fails as well. */
export function conditionUnknown(error: unknown): boolean {
  const { status, code } = faultOf(error);
  return status === 501 || /^(NotImplemented|NotSupported|Unsupported\w*|InvalidArgument|InvalidRequest)$/.test(code);
}

export function mayPass(error: unknown): boolean {
  const { status = 0, code, clockCorrected } = faultOf(error);
  return isNetworkFault(error) || isPassingStatus(status) || passingCodes.test(code) || clockCorrected;
}

export function credentialsRefused(error: unknown): boolean {
  return credentialCodes.test(faultOf(error).code);
}

/** The last error of a request, as a message that names the object, the cause and the key to fix. */
export function explain(error: unknown, action: Action, url: string, connection: Connection): Failure {
  if (error instanceof Failure) return error;
  const problem = `Cannot ${action} ${url}`;
  const { status, code } = faultOf(error);
  if (status === 403 && !credentialsRefused(error) && code !== 'RequestTimeTooSkewed') {
    return new AccessDenied(`${problem}: access is denied. Grant ${permissions[action]}${extras(action, connection)}.`);
  }
  return new Failure(`${problem}: ${causeAndRemedy(error, connection)}`);
}

function extras(action: Action, { writing, names }: Connection): string {
  const kms = writing.ServerSideEncryption === 'aws:kms';
  if (action === 'read' && kms) return '; the KMS key needs kms:Decrypt';
  if (action === 'read' && writing.SSECustomerKey) return `; a wrong key in ${names.encryption} is denied as well`;
  if (action !== 'write') return '';
  return (writing.ACL ? ', and s3:PutObjectAcl' : '') + (kms ? '; the KMS key needs kms:GenerateDataKey' : '');
}

function causeAndRemedy(error: unknown, { bucket, names }: Connection): string {
  const { status, code, region } = faultOf(error);
  const detail = (messageOf(error).split('\n')[0] ?? '').slice(0, 300).replace(/\.$/, '');
  if (error instanceof NetworkError) {
    return error.isUntrusted
      ? `the certificate of ${error.route} is not trusted (${detail}). ${names.trust}`
      : `no answer from ${error.route} (${detail}). Check ${names.endpoint}, ${names.region} and the network.`;
  }
  if (credentialsRefused(error)) return `the credentials are wrong or expired (${code}). Check ${names.credentials}.`;
  if (code === 'RequestTimeTooSkewed') return "the worker's clock differs too much from the store's. Set it right.";
  if (code === 'NoSuchBucket' || code === 'InvalidBucketName') {
    return `the bucket "${bucket}" does not exist. Create it, or fix ${names.bucket}.`;
  }
  if (status === 301 || regionCodes.test(code)) {
    return `the bucket is in another region. Set ${names.region} to ${region ?? "the bucket's"}.`;
  }
  if (status === undefined && !mayPass(error)) return `${detail}. Check ${names.bucket} and ${names.region}.`;
  if (status === undefined || (status < 300 && mayPass(error))) {
    return `the response kept breaking off (${detail}). Check the network, and run the step again.`;
  }
  // A response that is not S3's XML has no code, and its text is of no use.
  const answer = code ? `${status} ${code} (${detail})` : String(status);
  if (mayPass(error)) return `the store kept answering ${answer}. Run the step again when it has recovered.`;
  if (status === 501) {
    return `the store lacks something that the request needs: it answered ${answer}. Remove what it does not offer from ${names.encryption}.`;
  }
  if (!code) return `the answer, ${status}, is not that of an S3 store. Check ${names.endpoint}.`;
  return `the store answered ${answer}. Check ${names.encryption}, and ${names.endpoint}.`;
}
