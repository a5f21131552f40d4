import { serve } from '../main.ts';
import { check } from '../steps/check.ts';

serve(check);
