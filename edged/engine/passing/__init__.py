"""What happens once somebody is recognised at a door: the verdict, its event and its explanation."""
