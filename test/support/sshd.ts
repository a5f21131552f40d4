import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { startProcess } from './process.ts';
import { scratchDir, type Files } from './scratch.ts';
import { tool } from './tools.ts';
import { freePort } from './wait.ts';

/** A key pair without a passphrase, also saved as this file and its .pub. */
export function newSshKey(file = join(scratchDir('key'), 'key')) {
  execFileSync(tool('ssh-keygen'), ['-q', '-t', 'ed25519', '-N', '', '-f', file]);
  return { secret: readFileSync(file, 'utf8'), public: readFileSync(`${file}.pub`, 'utf8') };
}

/** A git repository of these files, behind an sshd on loopback that admits one key. */
export async function startGitOverSsh(files: Files) {
  const dir = scratchDir('sshd');
  const [host, user, stranger] = ['host', 'user', 'stranger'].map((name) => newSshKey(join(dir, name)));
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
