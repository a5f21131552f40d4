import type { PutObjectCommandInput, S3ClientConfig } from '@aws-sdk/client-s3';

/** How to reach one bucket, and what the user calls each setting. */
export interface Connection {
  bucket: string;
  retries: number;
  /** Called once, before the first request. */
  clientConfig(): Promise<S3ClientConfig>;
  /** Sent with every read: the customer's key. */
  reading: Pick<PutObjectCommandInput, 'SSECustomerAlgorithm' | 'SSECustomerKey'>;
  /** Sent with every write. */
  writing: Connection['reading'] & Pick<PutObjectCommandInput, 'ACL' | 'ServerSideEncryption' | 'SSEKMSKeyId'>;
  names: SettingNames;
}

/** For messages: the keys to fix. */
export interface SettingNames {
  bucket: string;
  region: string;
  endpoint: string;
  credentials: string;
  trust: string;
  encryption: string;
}
