import { execFileSync, spawn } from 'node:child_process';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tool } from './tools.ts';
import { freePort, until } from './wait.ts';

const NOBODY = 65534;

/** A real PostgreSQL on loopback. It refuses to run as root. */
export async function startPostgres() {
  const dir = mkdtempSync(join(tmpdir(), 'tfr-pg-'));
  const user = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(dir, NOBODY, NOBODY);
  const port = String(await freePort());
  const options = { ...user, cwd: dir, env: { PATH: process.env.PATH } };
  execFileSync(tool('initdb'), ['--auth=trust', '--username=terraform', '--no-sync', dir], options);
  const flags = ['-D', dir, '-h', '127.0.0.1', '-p', port, '-k', dir, '-F'];
  const server = spawn(tool('postgres'), flags, { ...options, stdio: 'ignore' });
  const url = `postgres://terraform:pg-password-1@127.0.0.1:${port}/postgres?sslmode=disable`;
  const query = (sql: string) => execFileSync(tool('psql'), [url, '-Atc', sql], { encoding: 'utf8', stdio: 'pipe' });
  await until('PostgreSQL', () => {
    try {
      return query('select 1');
    } catch {
      return server.exitCode !== null && Promise.reject(new Error('PostgreSQL did not start'));
    }
  });
  return {
    url,
    query,
    async stop() {
      server.kill('SIGQUIT');
      await once(server, 'exit');
      rmSync(dir, { recursive: true });
    },
  };
}
