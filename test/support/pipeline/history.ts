import type { Version } from '../step.ts';
import { same } from './identity.ts';

/** The versions that Concourse holds for a resource, while its image and source stay the same. */
export class History {
  /** Oldest first. */
  versions: Version[] = [];

  has(version: Version): boolean {
    return this.versions.some((known) => same(known, version));
  }

  /** A put's version becomes the latest only if it is new. */
  savePut(version: Version): void {
    if (!this.has(version)) this.versions.push(version);
  }

  /** One new version in a check's reply moves the whole reply to the end. Otherwise nothing moves. */
  saveCheck(reply: Version[]): void {
    if (reply.every((version) => this.has(version))) return;
    for (const version of reply) this.versions = [...this.versions.filter((known) => !same(known, version)), version];
  }
}
