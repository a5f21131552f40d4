/** What an error says of the store's reply. Without a reply, `status` is absent and `code` is Node's. */
export interface Reply {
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

export function replyOf(error: unknown): Reply {
  const { code, Code, Region, $metadata, $response } = error as SdkError;
  return {
    status: $metadata?.httpStatusCode ?? $response?.statusCode,
    code: Code ?? code ?? '',
    region: Region ?? $response?.headers?.['x-amz-bucket-region'],
    clockCorrected: $metadata?.clockSkewCorrected ?? false,
  };
}

export function conditionFailed(error: unknown, mustExist: boolean): boolean {
  const { status, code } = replyOf(error);
  if (status === 404) return mustExist && code !== 'NoSuchBucket';
  return status === 412 || code === 'ConditionalRequestConflict';
}

/** How stores say that they have no conditional writes. If the cause is another, the plain write fails as well. */
export function conditionUnknown(error: unknown): boolean {
  const { status, code } = replyOf(error);
  return status === 501 || /^(NotImplemented|NotSupported|Unsupported\w*|InvalidArgument|InvalidRequest)$/.test(code);
}
