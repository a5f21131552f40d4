import { S3Client, type S3ClientConfig } from '@aws-sdk/client-s3';

const nodeWarningSwitch = 'AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED';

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

export function createClient(config: S3ClientConfig): S3Client {
  // The first client of a process decides whether the SDK warns about Node 20.
  const wasSet = nodeWarningSwitch in process.env;
  process.env[nodeWarningSwitch] = 'true';
  const client = new S3Client({ ...fixed, ...config });
  if (!wasSet) Reflect.deleteProperty(process.env, nodeWarningSwitch);
  return client;
}
