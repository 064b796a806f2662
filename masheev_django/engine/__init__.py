"""Moves conversations. Doors call the sync functions here through `entry.perform` or `threads.in_db`.

A message's way: `messages` stores it in a `locking.transition`; `advance` starts its turn and takes the
lease; the `worker` runs a `model_step`, and a `call_step` for each call that the model asks for; each of
those ends in another transition; and a `feed` carries the events to the client.
"""
