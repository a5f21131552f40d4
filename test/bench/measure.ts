import { startProcess, type Running } from '../support/process.ts';
import type { Proxy } from '../support/proxy.ts';
import { scratchDir } from '../support/scratch.ts';
import { toolEnv } from '../support/tools.ts';
import type { Job } from './jobs.ts';
import { peakMemory } from './memory.ts';
import { countStarts } from './starts.ts';

/** Gives the milliseconds from each program's start to its end, summed. No shell and no set-up is in them. */
async function runOnce(job: Job, extra = {}, watch?: (running: Running) => Promise<unknown>): Promise<number> {
  const { commands, cwd, input, ...run } = job();
  const env = { ...toolEnv(), TMPDIR: scratchDir('tmp'), ...run.env, ...extra };
  let ms = 0;
  for (const [file, ...args] of commands) {
    const start = performance.now();
    const running = startProcess(file, args, { cwd, env, input });
    const [{ code, log }] = await Promise.all([running.done, watch?.(running)]);
    ms += performance.now() - start;
    if (code !== 0) throw new Error(`${[file, ...args].join(' ')} failed:\n${log}`);
  }
  return ms;
}

/** Runs the jobs in turn, round after round, so that a busy moment slows them all. Gives each one's median. */
export async function medians(jobs: Job[], rounds: number): Promise<number[]> {
  const times = jobs.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [position, job] of jobs.entries()) times[position]!.push(await runOnce(job));
  }
  return times.map((each) => each.sort((a, b) => a - b)[rounds >> 1]!);
}

/** One more run, which is not timed, as watching slows it. The job must go through the proxy. */
export async function costs(job: Job, proxy: Proxy) {
  const { env, starts } = countStarts();
  const before = proxy.requests.length;
  let megabytes = 0;
  await runOnce(job, env, async (running) => (megabytes = Math.max(await peakMemory(running), megabytes)));
  const requests = proxy.requests.slice(before);
  const kilobytesRead = requests.reduce((sum, { bytesOut }) => sum + bytesOut, 0) / 1024;
  return { megabytes, requests: requests.length, kilobytesRead, starts: starts() };
}
