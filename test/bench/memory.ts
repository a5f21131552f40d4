import { readdirSync, readFileSync } from 'node:fs';
import type { Running } from '../support/process.ts';

/** The most memory that a process and its descendants hold at one time, in MB, sampled from Linux's /proc. */
export async function peakMemory({ process, done }: Running): Promise<number> {
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, treeKb(process.pid!))), 1);
  await done.finally(() => clearInterval(sampler));
  return peak / 1024;
}

/** Each process counts with its own peak so far, which the kernel keeps between samples. */
function treeKb(pid: number, parentCommand?: string): number {
  try {
    const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    // A fork that has not yet started a program shows its parent's memory.
    if (command === parentCommand) return 0;
    const own = Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((thread) => readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').match(/\d+/g) ?? [])
      .reduce((sum, child) => sum + treeKb(Number(child), command), own);
  } catch {
    // It has just ended.
    return 0;
  }
}
