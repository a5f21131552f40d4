import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../failure.ts';
import { replyOf } from './reply.ts';

const firstPauseMs = 100;
const longestPauseMs = 5000;
/** A hang is slow to detect, so it gets fewer tries than `max_retries` allows. */
const mostHangs = 3;
const passingCodes =
  /^(E(CONN\w+|PIPE|TIMEDOUT|AI_AGAIN|HOSTUNREACH|NET\w+)|ERR_STREAM_PREMATURE_CLOSE|HPE_\w+|RequestTimeout|RequestTimeTooSkewed|SlowDown|BadDigest|IncompleteBody|OperationAborted)$/;

/** Runs a whole request, body included, again after each fault that may pass. Throws the last error. */
export async function withRetries<T>(retries: number, attempt: () => Promise<T>): Promise<T> {
  for (let retried = 0, hangs = 0; ; retried++) {
    try {
      return await attempt();
    } catch (error) {
      if (replyOf(error).code === 'ETIMEDOUT') hangs++;
      if (retried >= retries || hangs >= mostHangs || !mayPass(error)) throw error;
      await sleep(Math.min(firstPauseMs * 2 ** retried, longestPauseMs) * (0.5 + Math.random() / 2));
    }
  }
}

export function mayPass(error: unknown): boolean {
  if (error instanceof Failure) return false;
  const { status = 0, code, clockCorrected } = replyOf(error);
  return (status >= 500 && status !== 501) || [408, 429].includes(status) || passingCodes.test(code) || clockCorrected;
}
