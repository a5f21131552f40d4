import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import type { PutSettings, Variables } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import { onExit, privateDir } from '../on-exit.ts';
import { capture } from './process.ts';

/** The variables with which git finds the key and checks hosts. */
export async function sshEnvironment({ privateKey, knownHosts, source }: PutSettings): Promise<Variables> {
  let hosts = '-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null';
  if (knownHosts) {
    const file = join(privateDir(), 'known_hosts');
    writeFileSync(file, `${knownHosts.replaceAll('\r', '')}\n`);
    hosts = `-o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o 'UserKnownHostsFile="${file}"'`;
  }
  const ssh = source.env.GIT_SSH_COMMAND ?? process.env.GIT_SSH_COMMAND ?? 'ssh';
  const git = { GIT_SSH_COMMAND: `${ssh} ${hosts} -o BatchMode=yes -o LogLevel=ERROR` };
  return privateKey ? { ...git, SSH_AUTH_SOCK: await startAgent(privateKey) } : git;
}

/** An agent keeps the key off the disk, and serves provisioners too. */
async function startAgent(privateKey: string): Promise<string> {
  const socket = join(privateDir(), 'agent');
  const agent = execa('ssh-agent', ['-D', '-a', socket], { stdin: 'ignore', stderr: 'ignore', reject: false });
  onExit(() => agent.kill());
  // The socket exists before it takes connections. The agent prints its variables only once it does.
  const listens = await Promise.race([once(agent.stdout, 'data').then(() => true), agent.then(() => false)]);
  if (!listens) throw new Failure('private_key: ssh-agent did not start. Use an image that has the OpenSSH client.');
  const env = { ...(process.env as Variables), SSH_AUTH_SOCK: socket, SSH_ASKPASS_REQUIRE: 'never' };
  const { ok } = await capture({ program: 'ssh-add', args: ['-'], env }, `${privateKey.replaceAll('\r', '').trim()}\n`);
  if (ok) return socket;
  throw new Failure(
    'private_key is not an SSH private key without a passphrase. Give the whole key, with its line breaks (YAML\'s "|").',
  );
}
