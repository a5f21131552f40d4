import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { startProcess } from './process.ts';
import { scratchDir, type Files } from './scratch.ts';
import { tool } from './tools.ts';
import { freePort } from './wait.ts';

/** A git repository of these files, behind an sshd on loopback that admits one key. */
export async function startGitOverSsh(files: Files) {
  const dir = scratchDir('sshd');
  const newKey = (name: string) => {
    execFileSync(tool('ssh-keygen'), ['-q', '-t', 'ed25519', '-N', '', '-f', join(dir, name)]);
    return { secret: readFileSync(join(dir, name), 'utf8'), public: readFileSync(join(dir, `${name}.pub`), 'utf8') };
  };
  const [host, user, stranger] = ['host', 'user', 'stranger'].map(newKey);
  const repo = scratchDir('repo', files);
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    [...identity, 'commit', '-qm', 'Module'],
  ])
    execFileSync('git', args, { cwd: repo });

  const port = await freePort();
  const config = [`ListenAddress 127.0.0.1:${port}`, `HostKey ${dir}/host`, `AuthorizedKeysFile ${dir}/user.pub`];
  writeFileSync(
    join(dir, 'config'),
    [...config, 'StrictModes no', 'PasswordAuthentication no', 'PidFile none', ''].join('\n'),
  );
  // As root, sshd needs this for its unprivileged half.
  if (process.getuid!() === 0) for (const path of ['/run/sshd', '/var/empty']) mkdirSync(path, { recursive: true });
  const sshd = startProcess(tool('sshd'), ['-D', '-e', '-f', join(dir, 'config')], { env: { PATH: process.env.PATH } });
  await sshd.waitForLog('Server listening');
  return {
    url: `ssh://${userInfo().username}@127.0.0.1:${port}${repo}`,
    privateKey: user.secret,
    knownHosts: `[127.0.0.1]:${port} ${host.public}`,
    otherHosts: `[127.0.0.1]:${port} ${stranger.public}`,
    stop: () => sshd.kill(),
  };
}
