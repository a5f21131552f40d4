import { beforeEach, vi } from 'vitest';
import { putSettings } from '../../../src/config/put.ts';

export const source = {
  env_name: 'staging',
  backend_type: 's3',
  backend_config: { bucket: 'state', key: 'app.tfstate' },
  terraform_source: 'repo',
};
export const storage = { bucket: 'b', bucket_path: 'p/', access_key_id: 'AKIAOLD', secret_access_key: 'old-secret' };

export const put = (params, more = {}) => putSettings({ source: { ...source, ...more }, params });

/** Returns a function that gives what the running test has logged. */
export function captureLog() {
  let log = '';
  beforeEach(() => {
    log = '';
    const spy = vi.spyOn(process.stderr, 'write').mockImplementation((text) => Boolean((log += text)));
    return () => spy.mockRestore();
  });
  return () => log;
}
