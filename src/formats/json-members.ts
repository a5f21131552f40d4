export { jsonMembers } from './json.ts';
