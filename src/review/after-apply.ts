export { afterApply } from './summarise.ts';
