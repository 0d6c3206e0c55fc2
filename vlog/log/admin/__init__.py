"""What an administrator orders: tokens, settings, the policy, holds and removals."""
