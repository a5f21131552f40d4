import { directoryOf, serve } from '../main.ts';
import { get } from '../steps/get/get.ts';

serve((request) => get(request, directoryOf('in')));
