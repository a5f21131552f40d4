import { enum as oneOf, object } from 'zod/mini';
import { accessShape } from './source.ts';
import { flag, key, text } from './values.ts';

export const getShape = {
  output_statefile: key(flag, 'Also write `terraform.tfstate`.'),
  output_planfile: key(flag, 'Also write `plan.json`.'),
  plan_only: key(
    flag,
    "`false`: for a plan's version, give the outputs of the apply that followed, and fail while there is none. A plan that changes nothing counts as applied.",
  ),
  action: key(oneOf(['destroy', 'apply', 'create']), 'Accepted, and never needed.'),
  env_name: key(text, 'Accepted, and never needed: the version names the environment.'),
};

export const getKeys = object({ ...getShape, ...accessShape });
