import { Failure } from '../../failure.ts';
import { isObject, type Json, type JsonObject } from '../../formats/json.ts';
import { block, count, flag, seconds, text, texts, withScheme } from './values.ts';

const flatEndpoints = { s3: 'endpoint', sts: 'sts_endpoint', iam: 'iam_endpoint', dynamodb: 'dynamodb_endpoint' };
const flatRole = {
  role_arn: 'role_arn',
  session_name: 'session_name',
  external_id: 'external_id',
  duration: 'assume_role_duration_seconds',
  policy: 'assume_role_policy',
  policy_arns: 'assume_role_policy_arns',
  tags: 'assume_role_tags',
  transitive_tag_keys: 'assume_role_transitive_tag_keys',
};
const flatKeys = new Set([...Object.values(flatEndpoints), ...Object.values(flatRole)]);
const isFlag = /^(skip_.*|use_.*|encrypt|insecure|force_path_style)$/;
const meaningfulWhenEmpty = new Set(['workspace_key_prefix', 'http_proxy', 'https_proxy']);

/** `backend_config` in the spelling of Terraform 1.6 and later. Where both spellings stand, the new one wins. */
export function newSpelling(raw: JsonObject): JsonObject {
  const { force_path_style, shared_credentials_file, lock_table, ...config } = withFlags(withoutUnset(raw));
  const endpoints = { ...gather(config, flatEndpoints), ...nested(config, 'endpoints') };
  const duration = count(config, flatRole.duration);
  const oldRole = { ...gather(config, flatRole), duration: duration ? `${duration}s` : null };
  const role = withoutUnset({ ...oldRole, ...nested(config, 'assume_role') });
  const files = texts(config.shared_credentials_files ?? shared_credentials_file);
  return withoutUnset({
    ...Object.fromEntries(Object.entries(config).filter(([key]) => !flatKeys.has(key))),
    use_path_style: config.use_path_style ?? force_path_style ?? null,
    dynamodb_table: config.dynamodb_table ?? lock_table ?? null,
    shared_credentials_files: files.length > 0 ? files : null,
    endpoints: Object.keys(endpoints).length > 0 ? mapValues(endpoints, (url) => withScheme(text(url) ?? '')) : null,
    // The flat keys have no effect without `role_arn`.
    assume_role: 'role_arn' in role || Object.keys(nested(config, 'assume_role')).length > 0 ? role : null,
  });
}

/** A new spelling in that of Terraform before 1.6. What has no equivalent stays, under its dotted name. */
export function oldSpelling(modern: JsonObject): JsonObject {
  const { use_path_style, shared_credentials_files, endpoints, assume_role, ...config } = modern;
  const role = block(assume_role);
  const files = texts(shared_credentials_files);
  return withoutUnset({
    ...config,
    ...scatter('endpoints', block(endpoints), flatEndpoints),
    ...scatter('assume_role', role, flatRole),
    [flatRole.duration]: seconds(role.duration, 'assume_role.duration') ?? null,
    force_path_style: use_path_style ?? null,
    ...(files.length > 1 ? { shared_credentials_files: files } : { shared_credentials_file: files[0] ?? null }),
  });
}

function nested(config: JsonObject, key: string): JsonObject {
  const value = config[key] ?? {};
  if (!isObject(value)) throw new Failure(`backend_config.${key} must be a map.`);
  return withoutUnset(value);
}

function gather(config: JsonObject, names: Record<string, string>): JsonObject {
  return withoutUnset(Object.fromEntries(Object.entries(names).map(([inner, flat]) => [inner, config[flat] ?? null])));
}

function scatter(parent: string, values: JsonObject, names: Record<string, string>): JsonObject {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [names[key] ?? `${parent}.${key}`, value]));
}

function withFlags(config: JsonObject): JsonObject {
  return mapValues(config, (value, key) => (isFlag.test(key) ? (flag(config, key) ?? value) : value));
}

function withoutUnset(config: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(config).filter(([key, value]) => value !== null && (value !== '' || meaningfulWhenEmpty.has(key))),
  );
}

function mapValues(values: JsonObject, change: (value: Json, key: string) => Json): JsonObject {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, change(value, key)]));
}
