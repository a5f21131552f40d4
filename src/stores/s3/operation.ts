import type { ListObjectsV2CommandInput, ListObjectsV2CommandOutput, PutObjectCommandInput } from '@aws-sdk/client-s3';
import type { Download } from './download.ts';

/** The calls to S3 that we make. Their input and output have the SDK's names. */
export type Operation = 'get' | 'put' | 'delete' | 'list' | 'startUpload' | 'abortUpload';

export interface Input
  extends
    Partial<Omit<PutObjectCommandInput, 'Bucket' | 'Body'>>,
    Pick<ListObjectsV2CommandInput, 'Prefix' | 'Delimiter' | 'ContinuationToken'> {
  Bucket: string;
  Body?: Buffer;
  Range?: string;
  UploadId?: string;
}

export interface Output
  extends
    Download,
    Pick<ListObjectsV2CommandOutput, 'Contents' | 'CommonPrefixes' | 'IsTruncated' | 'NextContinuationToken'> {
  UploadId?: string;
}
