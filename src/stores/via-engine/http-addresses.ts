import type { Variables } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';

/**
 * The http backend's settings for the history: the state's addresses, with the prefix put before the state's name.
 * `…/state/app` and `…/state/app/lock` become `…/state/<prefix>app` and `…/state/<prefix>app/lock`.
 */
export function sideAddresses(config: JsonObject, env: Variables, prefix: string): JsonObject {
  const read = (key: string): URL | undefined => {
    const variable = `TF_HTTP_${key.toUpperCase()}`;
    const address = config[key] ?? env[variable] ?? process.env[variable];
    return typeof address === 'string' && URL.canParse(address) ? new URL(address) : undefined;
  };
  const state = read('address');
  if (!state) throw new Failure('backend_config.address must be the URL of the state, such as https://host/state/app.');
  const statePath = state.pathname.replace(/\/+$/, '').split('/');
  const name = statePath.at(-1) ?? '';

  const move = (url: URL | undefined): string | undefined => {
    if (!url) return undefined;
    const path = url.pathname.split('/');
    const position =
      name === '' ? 1 : path[statePath.length - 1] === name ? statePath.length - 1 : path.lastIndexOf(name);
    if (position < 0) return undefined;
    path[position] = prefix + (name || 'default') + (name === '' && path[1] ? `/${path[1]}` : '');
    url.pathname = path.join('/');
    return url.href;
  };
  // Where a lock's address does not name the state, the history goes without a lock rather than take the state's.
  const addresses = ['address', 'lock_address', 'unlock_address'].map((key): [string, string] => [
    key,
    move(read(key)) ?? '',
  ]);
  return { ...config, ...Object.fromEntries(addresses) };
}
