import type { Engine } from '../../model/engine.ts';
import { finalizerNodeGone } from './checks/finalizer-node-gone.ts';
import { profileDaemonMissing } from './checks/profile-daemon-missing.ts';
import { profileFinalizerObsolete } from './checks/profile-finalizer-obsolete.ts';
import { profileInUse } from './checks/profile-in-use.ts';
import { profileLockStale } from './checks/profile-lock-stale.ts';
import { profileNodeNotReady } from './checks/profile-node-not-ready.ts';
import { profileNodeStatusMissing } from './checks/profile-node-status-missing.ts';
import { profileRemovalStalled } from './checks/profile-removal-stalled.ts';
import { GROUP } from './kinds.ts';
import { LOCK_HOLD_READS } from './lock-holds.ts';
import { PROFILE_HOLD_READS } from './profile-holds.ts';
import { finalizerVerdicts } from './verdicts.ts';

export const securityProfiles: Engine = {
  name: 'Security Profiles Operator',
  groups: [GROUP],
  checks: [
    finalizerNodeGone,
    profileFinalizerObsolete,
    profileNodeStatusMissing,
    profileNodeNotReady,
    profileDaemonMissing,
    profileRemovalStalled,
    profileLockStale,
    profileInUse,
  ],
  reads: [...PROFILE_HOLD_READS, ...LOCK_HOLD_READS],
  finalizers: finalizerVerdicts,
};
