import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Environment } from './environment.ts';
import type { Profile } from './profile.ts';
import { block, flag, text, withScheme } from './values.ts';

export interface ServiceAddress {
  endpoint: string | undefined;
  useFipsEndpoint: boolean;
  useDualstackEndpoint: boolean;
}

/** Where Terraform sends a service's requests. With no `endpoint`, the SDK derives it from the region. */
export function serviceAddress(
  service: 's3' | 'sts',
  config: JsonObject,
  env: Environment,
  profile: Pick<Profile, 'setting' | 'endpoint'>,
): ServiceAddress {
  const isOn = (key: string): boolean =>
    flag(config, key) || (env.isTrue(`AWS_${key.toUpperCase()}`) ?? profile.setting(key) === 'true');
  const upper = service.toUpperCase();
  const endpoint =
    text(block(config.endpoints)[service]) ??
    env.get(`AWS_ENDPOINT_URL_${upper}`, `AWS_${upper}_ENDPOINT`) ??
    (isOn('ignore_configured_endpoint_urls') ? undefined : (env.get('AWS_ENDPOINT_URL') ?? profile.endpoint(service)));
  return {
    endpoint: endpointUrl(endpoint, `backend_config.endpoints.${service}`),
    useFipsEndpoint: endpoint === undefined && isOn('use_fips_endpoint'),
    useDualstackEndpoint: endpoint === undefined && isOn('use_dualstack_endpoint'),
  };
}

export function endpointUrl(endpoint: string | undefined, key: string): string | undefined {
  if (endpoint === undefined) return undefined;
  const url = withScheme(endpoint);
  if (/^https?:/i.test(url) && URL.canParse(url)) return url;
  throw new Failure(`${key} is not an HTTP address. Write it like https://s3.example.com:9000.`);
}
