export { Locked, lockFailure } from './diagnostics.ts';
