export { readName } from './inputs.ts';
