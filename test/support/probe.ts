import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from './scratch.ts';

/** Has a step note its own use, without the engine's, as it ends. Linux only: `maxRSS` would count the parent too. */
export function ownUse() {
  const script = `const fs = require('node:fs');
process.on('exit', () => {
  const [, kb] = /^VmHWM:\\s*(\\d+)/m.exec(fs.readFileSync('/proc/self/status', 'utf8'));
  const { user, system } = process.cpuUsage();
  fs.writeFileSync(__dirname + '/use', JSON.stringify({ megabytes: kb / 1024, cpuMs: (user + system) / 1000 }));
});`;
  const dir = scratchDir('probe', { 'probe.cjs': script });
  return {
    env: { NODE_OPTIONS: `--require "${join(dir, 'probe.cjs')}"` },
    read: (): { megabytes: number; cpuMs: number } => JSON.parse(readFileSync(join(dir, 'use'), 'utf8')),
  };
}

/** Variables under which Terraform logs each of its starts. A wrapper on the PATH would change what a put does. */
export function countStarts(): { env: Record<string, string>; starts(): number } {
  const log = join(scratchDir('starts', { log: '' }), 'log');
  return {
    env: { TF_LOG: 'info', TF_LOG_PATH: log },
    starts: () => readFileSync(log, 'utf8').match(/ Terraform version: /g)?.length ?? 0,
  };
}
