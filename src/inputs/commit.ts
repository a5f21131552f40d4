import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const COMMIT = /^([\da-f]{40}|[\da-f]{64})$/;

/** The commit of the git repository that holds `dir`. The search goes no higher than `root`, the step's directory. */
export function commitOf(dir: string, root: string): string | undefined {
  const dotGit = join(dir, '.git');
  if (!existsSync(dotGit)) return dir === root || dir === dirname(dir) ? undefined : commitOf(dirname(dir), root);

  // In a submodule or a worktree, `.git` is a file that names the real directory.
  const gitDir = resolve(dir, /^gitdir: (.+)/.exec(contentOf(dotGit))?.[1] ?? '.git');
  const shared = resolve(gitDir, contentOf(join(gitDir, 'commondir')));
  const head = contentOf(join(gitDir, 'HEAD'));
  const branch = head.replace(/^ref: /, '');
  const packed = contentOf(join(shared, 'packed-refs'))
    .split('\n')
    .find((line) => line.endsWith(` ${branch}`));
  // The last is what Concourse's git resource notes.
  const candidates = [head, contentOf(join(shared, branch)), packed?.split(' ')[0], contentOf(join(gitDir, 'ref'))];
  return candidates.find((text) => COMMIT.test(text ?? ''));
}

function contentOf(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}
