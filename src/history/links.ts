export { pendingPlan } from './versions.ts';
