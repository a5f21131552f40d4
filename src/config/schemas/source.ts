import { array, enum as oneOf, object } from 'zod/mini';
import type * as z from 'zod/mini';
import { anyMap, count, flag, key, matching, requiredText, scalarMap, text } from './values.ts';

export const storageKeys = object({
  bucket: requiredText('The S3 bucket.'),
  bucket_path: requiredText('The folder that holds `<env>.tfstate`.'),
  access_key_id: requiredText('The access key.'),
  secret_access_key: requiredText('The secret key.'),
  region_name: key(text, "The bucket's region. Default: `us-east-1`."),
  endpoint: key(text, 'The address of an S3-compatible store. With it, requests are signed with version 2.'),
  use_signing_v2: key(flag, 'Sign with version 2, also without `endpoint`.'),
  use_signing_v4: key(flag, 'Sign with version 4, also with `endpoint`.'),
  server_side_encryption: key(text, 'How S3 encrypts the objects, such as `AES256`.'),
  sse_kms_key_id: key(text, 'The KMS key that encrypts the objects.'),
  driver: key(oneOf(['s3']), 'The only driver is `s3`.'),
});

export const historyKeys = object({
  keep: key(
    count(1),
    'How many versions of an environment stay fetchable. Default: 1000 on S3, GCS and Azure, 20 elsewhere.',
  ),
  prefix: key(text, "The history's folder in the state's bucket. Default: `concourse-history`."),
});

/** The keys of `source` that the params of a get or a put may carry too. */
export const accessShape = {
  backend_type: key(
    matching(/^[A-Za-z][A-Za-z0-9_]*$/, "must be the name of one of Terraform's backends, such as `s3` or `gcs`."),
    "Terraform's backend, such as `s3`, `gcs`, `azurerm`, `pg` or `http`.",
  ),
  backend_config: key(anyMap, "The backend's settings, under Terraform's names. `s3` needs `bucket` and `key`."),
  env: key(scalarMap, "Environment variables for Terraform and the backend, such as a provider's credentials."),
  engine_version: key(
    text,
    "The engine's version: `1.9.8`, a constraint such as `~> 1.9.0`, or `auto`. Default: the image's.",
  ),
  engine_mirror: key(
    matching(/^https?:\/\/\S+$/i, 'must be a URL that starts with `https://` or `http://`.'),
    "Where to download the engine: a URL laid out like the maker's site.",
  ),
};

export const slugDescription =
  'Turn any text that names the environment, such as a branch, into a name that every backend takes.';

/** What check and get need of `source`. A put also reads its defaults there. */
export const sourceKeys = object({
  ...accessShape,
  env_name: key(text, 'The environment: a Terraform workspace. `check` watches it, and a put uses it by default.'),
  slug_name: key(flag, slugDescription),
  engine: key(oneOf(['terraform', 'opentofu']), 'The program that runs. Default: `terraform`.'),
  check_for: key(array(oneOf(['apply', 'plan', 'destroy'])), 'The kinds of version that trigger. Default: `[apply]`.'),
  history: key(historyKeys, 'How many versions are kept, and where.'),
  strict: key(flag, 'Refuse every unknown key, instead of warning.'),
  storage: key(storageKeys, 'State as plain files in S3, in place of a backend.'),
  migrated_from_storage: key(storageKeys, 'A former `storage`. A put moves its environment into the backend.'),
});

export type SourceKeys = z.infer<typeof sourceKeys>;
export type AccessKeys = Pick<SourceKeys, keyof typeof accessShape>;
export type StorageKeys = z.infer<typeof storageKeys>;
