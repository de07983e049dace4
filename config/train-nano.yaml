# The recipe of the shipped `nano`. Set DATA to the folder that holds the data sets, and first run
# scripts/outline_people.py $DATA/train/coco-people runs/coco-people
output: runs/nano
steps: 168000
decay_share: 0.8
crop_px: [160, 160, 192, 160, 160, 256]
batch: 16
learning_rate: 0.001
weather_share: 0.05
validate_every: 8000
validation_crops: 100
scene_views: 600

classes:
  person:
    synonyms: [people, persons, human, humans, human being, pedestrian, pedestrians, someone,
               somebody, walker, walkers, hiker, hikers, survivor, survivors]
  car:
    synonyms: [cars, vehicle, vehicles, motor vehicle, motor vehicles, automobile, automobiles,
               auto, autos, van, vans]
  truck: {within: car, synonyms: [trucks, lorry, lorries]}
  bus: {within: car, synonyms: [buses, busses, coach, coaches]}
  bicycle: {synonyms: [bicycles, bike, bikes, cycle, cycles, pushbike]}
  boat: {synonyms: [boats, vessel, vessels, watercraft, motorboat, motorboats, speedboat, speedboats]}

sources:
  - path: $DATA/train/hit-uav
    rate: 42
    thermal: true
    zoom: [0.75, 1.6]
    focal_px: 1470
    rename: {other vehicle: car}
    background: {boat: 1, truck: 0.05, bus: 0.05}
    validation: ["*_05[3-6]??.jpg", "*_06[01]??.jpg"]  # two flights of one day
  - name: minsk
    path: $DATA/train/aerial-cars
    files: ["DJI-*", "DJI_000*", "DJI_001[0-3]*", "DJI_0762*"]
    rate: 10
    view: overhead
    zoom: [0.4, 1.6]
    paste: 0.6
    magnify: 0.35
    background: {person: 0.35, bicycle: 0.5, boat: 1}
    validation: ["DJI_0762*"]
  - name: minsk-oblique  # crowded with people that nobody labelled
    path: $DATA/train/aerial-cars
    files: ["DJI_0019*", "DJI_002[02]*", "DJI_0031*"]
    rate: 2
    zoom: [0.7, 2.0]
    metres_per_px: 0.09
    paste: 0.7
    magnify: 0.35
    background: {person: 0.03, car: 0.5, bicycle: 0.5, boat: 1}
  - name: minsk-far  # roofs, trees and walls, too far off for a person to show
    path: $DATA/train/aerial-cars
    files: ["DJI_0028*", "DJI_0030*"]
    rate: 2
    zoom: [0.7, 2.0]
    metres_per_px: 0.09
    paste: 0.7
    magnify: 0.35
    background: {person: 0.7, car: 0.1, bicycle: 0.7, boat: 1}
  - name: kit
    path: $DATA/train/aerial-cars
    files: ["M*"]
    rate: 7
    view: overhead
    zoom: [0.65, 2.1]
    paste: 0.6
    magnify: 0.35
    background: {person: 0.7, bicycle: 0.7, boat: 1}
  - path: $DATA/train/maritime
    rate: 8
    view: overhead
    zoom: [0.25, 1.3]
    metres_per_px: 0.035
    paste: 0.8
    magnify: 0.35
    rename: {jetski: boat}
    background: {person: 1, bicycle: 1, truck: 1, bus: 1}
    validation: ["DJI_032[0-4]*"]
  - name: park
    path: $DATA/train/ground
    files: ["brighton*"]
    rate: 7
    view: overhead
    zoom: [0.3, 2.5]
    metres_per_px: 0.033
    paste: 0.95
    magnify: 0.35
    background: {person: 1, car: 0.1, truck: 1, bus: 1, bicycle: 1, boat: 1}
  - name: suburb
    path: $DATA/train/ground
    files: ["suburb*"]
    rate: 7
    view: overhead
    zoom: [0.6, 2.2]
    metres_per_px: 0.075
    paste: 0.95
    magnify: 0.35
    background: {person: 1, car: 0.3, truck: 0.5, bus: 1, bicycle: 1, boat: 1}
  - path: runs/coco-people
    rate: 14
    view: ground
    zoom: [0.08, 1.3]
    paste: 0.5
    magnify: 0.35
    background: {car: 0.1, truck: 0.1, bus: 0.1, bicycle: 0.1, boat: 0.2}
    validation: ["*0.jpg"]
  - path: $DATA/train/coco-objects
    rate: 5
    view: ground
    zoom: [0.1, 1.5]
    paste: 0.5
    magnify: 0.35
  - rate: 10  # the simulator
    paste: 0.6
    magnify: 0.35

  # The same images close up, for people of 40 to 130 pixels.
  - name: maritime-near
    path: $DATA/train/maritime
    rate: 9
    view: overhead
    zoom: [0.9, 2.4]
    metres_per_px: 0.035
    paste: 1
    rename: {jetski: boat}
    background: {person: 1, bicycle: 1, truck: 1, bus: 1}
    validation: ["DJI_032[0-4]*"]
  - name: park-near
    path: $DATA/train/ground
    files: ["brighton*"]
    rate: 15
    view: overhead
    zoom: [0.55, 1.5]
    metres_per_px: 0.02  # nearer than the truth, so that the ground stays sharp
    paste: 1
    background: {person: 1, car: 0.1, truck: 1, bus: 1, bicycle: 1, boat: 1}
  - name: suburb-near
    path: $DATA/train/ground
    files: ["suburb*"]
    rate: 12
    view: overhead
    zoom: [0.9, 2.2]
    metres_per_px: 0.04  # as above
    paste: 1
    background: {person: 1, car: 0.1, truck: 0.1, bus: 0.1, bicycle: 1, boat: 1}
  - name: coco-people-near
    path: runs/coco-people
    rate: 12
    view: ground
    zoom: [0.45, 1.3]
    paste: 0.5
    background: {car: 0.1, truck: 0.1, bus: 0.1, bicycle: 0.1, boat: 0.2}
    validation: ["*0.jpg"]
