import type { PutObjectCommandInput } from '@aws-sdk/client-s3';
import type { AwsCredentialIdentity, AwsCredentialIdentityProvider, RequestSigner } from '@smithy/types';
import type { ServiceAddress } from './endpoints.ts';
import type { Transport } from './transport.ts';

/** How to reach one bucket, and what the user calls each setting. */
export interface Connection {
  bucket: string;
  retries: number;
  /** Called once, before the first request. */
  clientConfig(): Promise<ClientConfig>;
  /** Sent with every read: the customer's key. */
  reading: Pick<PutObjectCommandInput, 'SSECustomerAlgorithm' | 'SSECustomerKey'>;
  /** Sent with every write. */
  writing: Connection['reading'] & Pick<PutObjectCommandInput, 'ACL' | 'ServerSideEncryption' | 'SSEKMSKeyId'>;
  names: SettingNames;
}

export interface ClientConfig extends Partial<ServiceAddress> {
  region: string;
  forcePathStyle: boolean;
  credentials: AwsCredentialIdentity | AwsCredentialIdentityProvider;
  /** In place of signature version 4. */
  signer?: RequestSigner;
  requestHandler: Transport;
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
